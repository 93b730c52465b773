#include "connectors/common/formats/csv/header.h"

#include "config/size_text.h"
#include "connectors/common/formats/csv/decimal_mark.h"
#include "connectors/common/formats/csv/first_row.h"
#include "connectors/common/formats/csv/multi_line.h"
#include "connectors/common/formats/csv/names.h"
#include "connectors/common/formats/csv/read.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"

#include <ctype.h>

/* How far down a header is looked for. */
#define TITLE_MAX_ROWS 30
#define TITLE_MAX_SIZE ((ptrdiff_t)64 << 10)

/* What a cell takes while it is tried as a name, with each delimiter. */
#define NAME_BYTES 512

static const char usual_delimiters[] = ",;\t|";

/* The header as it reads with one delimiter. */
struct reading {
    struct csv_dialect dialect;
    struct window after;
    struct frame frame;
    const char **names; /* As written. */
    size_t count, matches;
    size_t filled, numbers; /* Cells that are not empty, and those of them that start like a number. */
    bool blank, spaced, all_quoted;
    bool has_too_many; /* For memory_limit. The frame then counts as too long. */
};

static const char *header_name(struct csv_dialect dialect, struct str text, struct arena *arena) {
    text = str_trim_blanks(text);
    /* After a space, as in `"id", "name"`, a quote is part of the cell. */
    if (text.length >= 2 && text.data[0] == dialect.quote && text.data[text.length - 1] == dialect.quote)
        text = (struct str){text.data + 1, text.length - 2};
    return arena_strndup(arena, text.data, MIN(text.length, (size_t)TITLE_MAX_SIZE));
}

static bool read_with(const struct decoder *decoder, struct csv_dialect dialect, struct window window,
                      struct arena *arena, struct reading *reading) {
    *reading = (struct reading){.dialect = dialect, .after = window};
    if (!csv_frame_next(&reading->after, dialect, decoder_record_limit(decoder), &reading->frame)) return false;
    if (reading->frame.flaw) return true;
    struct csv_cursor cursor = csv_cursor_of(dialect, reading->frame.text);
    size_t most = budget_largest_item() / NAME_BYTES;
    if (reading->frame.text.length > most && csv_count_cells(cursor) > most) {
        reading->has_too_many = true;
        frame_mark_too_long(&reading->frame, most);
        return true;
    }
    reading->blank = true;
    reading->all_quoted = dialect.quote != 0;
    reading->spaced = dialect.delimiter != ' ';
    struct csv_cell cell;
    for (const char *at = cursor.at; csv_next_cell(&cursor, arena, &cell); at = cursor.at) {
        if (reading->count) reading->spaced &= *at == ' ';
        reading->all_quoted &= *at == dialect.quote;
        const char *name = header_name(dialect, cell.text, arena);
        ARENA_PUSH(arena, reading->names, reading->count, name);
        reading->matches += type_find_field(decoder->schema, name) >= 0;
        reading->blank &= !name[0];
        reading->filled += name[0] != '\0';
        reading->numbers += is_digit(name[name[0] == '-']);
    }
    return true;
}

/* Names have commas, as in `Name;Price, net`, more often than a semicolon or a tab. */
static bool splits_better(const struct reading *other, const struct reading *best) {
    if (other->count == 1 || best->dialect.delimiter != ',' || other->dialect.delimiter == '|')
        return other->count > best->count;
    return other->count >= best->count || (best->spaced && !other->spaced);
}

/* The best delimiter is the one that shows the most of the schema's columns, or else the most cells. */
static bool read_best(const struct decoder *decoder, const struct csv_header *header, struct window window,
                      struct arena *arena, struct reading *best) {
    struct csv_dialect dialect = header->layout.dialect;
    if (!read_with(decoder, dialect, window, arena, best)) return false;
    if (!csv_rules_of(decoder)->detects_delimiter || header->delimiter_named || best->has_too_many) return true;
    for (const char *delimiter = usual_delimiters + 1; *delimiter; delimiter++) {
        if (*delimiter == dialect.quote || *delimiter == dialect.escape) continue;
        dialect.delimiter = *delimiter;
        struct reading other;
        if (!read_with(decoder, dialect, window, arena, &other)) return false;
        if (other.matches > best->matches || (other.matches == best->matches && splits_better(&other, best)))
            *best = other;
    }
    /* A header of one name shows no delimiter. With decimal commas, a comma as delimiter would split the numbers. */
    if (best->count == 1 && csv_known_conventions(decoder).decimal_mark == ',') best->dialect.delimiter = ';';
    return true;
}

static bool read_separator_line(const struct decoder *decoder, struct str line, struct csv_header *header) {
    if (line.length != 5 || memcmp(line.data, "sep=", 4) != 0 || header->delimiter_named) return false;
    char delimiter = line.data[4];
    struct csv_dialect *dialect = &header->layout.dialect;
    if (!ispunct((uint8_t)delimiter) && delimiter != '\t') return false;
    if (delimiter == dialect->quote || delimiter == dialect->escape) return false;
    if (csv_rules_of(decoder)->detects_delimiter) dialect->delimiter = delimiter;
    header->delimiter_named = true;
    return true;
}

static bool names_most_columns(const struct decoder *decoder, const struct reading *row) {
    return row->matches * 2 > decoder->schema->field_count;
}

/* Whether the schema's columns name `row` as the header, not `best` above it. Rows above have up to `widest` values. */
static bool is_named_header(const struct decoder *decoder, const struct reading *row, const struct reading *best,
                            size_t widest) {
    if (row->matches <= best->matches || (best->matches && row->filled <= best->filled)) return false;
    /* A single name could be a value that happens to spell it. */
    return row->matches > 1 || (names_most_columns(decoder, row) && row->filled > widest && !row->numbers);
}

/* A title is one value, or a label and its value: `Exported,2026-03-01`. Data may be cut short, or have empty cells. */
static bool may_be_data(const struct reading *row, const struct reading *header) {
    if (row->filled >= header->filled) return true;
    if (row->dialect.delimiter != header->dialect.delimiter || row->filled < 2) return false;
    bool starts_with_id = strpbrk(row->names[0], "0123456789") && !strchr(row->names[0], ' ');
    return starts_with_id ||
           (row->filled * 2 > header->filled && (row->filled > 2 || (row->numbers && row->count == header->count)));
}

/* Replaces `best`, the first row, with a row below that the schema names. False when that takes more bytes. */
static bool skip_title(const struct decoder *decoder, struct csv_header *header, struct arena *arena,
                       struct reading *best) {
    struct reading rows[TITLE_MAX_ROWS + 1];
    rows[0] = *best;
    size_t chosen = 0, widest = 1;
    for (size_t i = 0; i < TITLE_MAX_ROWS && rows[i].after.at - best->frame.text.data < TITLE_MAX_SIZE; i++) {
        if (names_most_columns(decoder, &rows[chosen]) || rows[i].frame.flaw == FLAW_TOO_LONG) break;
        widest = MAX(widest, rows[i].filled);
        if (!read_best(decoder, header, rows[i].after, arena, &rows[i + 1])) {
            if (!rows[i].after.last) return false;
            break;
        }
        if (is_named_header(decoder, &rows[i + 1], &rows[chosen], widest)) chosen = i + 1;
    }
    *best = rows[chosen];
    for (size_t i = 0; i < chosen; i++) {
        if (may_be_data(&rows[i], best))
            ARENA_PUSH(arena, header->above, header->above_count,
                       (struct frame){rows[i].frame.text, rows[i].frame.line, FLAW_ABOVE_HEADER});
        else if (!rows[i].blank)
            header->line_after_title = best->frame.line;
    }
    return true;
}

static const char *unreadable_problem(const struct decoder *decoder, const struct reading *reading,
                                      struct arena *arena) {
    struct frame frame = reading->frame;
    if (reading->has_too_many)
        return arena_printf(
            arena,
            "the header has too many cells to be read within memory_limit (%s); check `delimiter`, or raise that",
            size_text((int64_t)budget_limit(budget_current())).text);
    if (frame.flaw)
        return arena_printf(arena, "the header cannot be read: %s",
                            frame.flaw == FLAW_TOO_LONG ? too_long_message(decoder, arena)
                                                        : stray_quote_message(reading->dialect, arena));
    if (frame.spans_lines && csv_rules_of(decoder)->doubts_quotes &&
        csv_judge_lines(reading->dialect, frame.text, 0) == LINES_OF_ROWS)
        return "a quote in the header closes below lines that look like rows; " MERGED_ROWS_ADVICE;
    if (utf8_is_valid(frame.text)) return NULL;
    return arena_printf(arena, "the header (%s) is not valid UTF-8; set encoding, such as encoding: windows-1252",
                        value_excerpt(arena, frame.text));
}

/* Without a header, no delimiter is detected. */
static const char *headerless_advice(const struct decoder *decoder, const struct reading *row, struct arena *arena) {
    char delimiter = row->dialect.delimiter;
    if (!csv_rules_of(decoder)->detects_delimiter || delimiter == ',') return "header: false";
    return delimiter == '\t' ? "header: false and delimiter: tab"
                             : arena_printf(arena, "header: false and delimiter: '%c'", delimiter);
}

static const char *match_columns(const struct decoder *decoder, struct reading *reading, struct arena *arena,
                                 struct csv_layout *layout) {
    const char **names = ARENA_ARRAY(arena, const char *, reading->count);
    const char *problem = csv_name_columns(decoder, reading->names, reading->count, arena, names);
    if (problem) return problem;
    int *fields = ARENA_ARRAY(arena, int, reading->count);
    size_t named_count = 1, known_names = 0;
    reading->matches = 0;
    for (size_t i = 0; i < reading->count; i++) {
        fields[i] = type_find_field(decoder->needed, names[i]);
        bool matches = type_find_field(decoder->schema, names[i]) >= 0;
        reading->matches += matches;
        /* An empty cell of a data row would match `_c1`. */
        known_names += matches && (reading->names[i][0] || !decoder_is_inferred(decoder));
        /* Spreadsheets leave nameless cells at the end. */
        if (reading->names[i][0]) named_count = i + 1;
    }
    if (!known_names && !decoder_is_sampling(decoder))
        return arena_printf(
            arena,
            "the header on line %lld (%s) names none of the schema's columns, such as '%s'; for a title "
            "above the header set skip_rows, for no header set %s, or set delimiter",
            (long long)reading->frame.line, value_excerpt(arena, reading->frame.text), decoder->schema->fields[0].name,
            headerless_advice(decoder, reading, arena));
    if (!decoder_is_sampling(decoder) && csv_rules_of(decoder)->doubts_header &&
        reading->matches * 2 <= reading->filled &&
        csv_fits_as_record(decoder, reading->dialect, reading->names, reading->count, arena))
        return arena_printf(arena,
                            "line %lld (%s) looks like data, not like a header; give the file its header, or set "
                            "header: true if this is one",
                            (long long)reading->frame.line, value_excerpt(arena, reading->frame.text));
    *layout = (struct csv_layout){layout->dialect, reading->count, named_count, fields, names};
    return NULL;
}

/*
 * Of the next rows, adds 1 to `*excess` for each that is wider than `first`, and takes 1 off for each other. If `first`
 * has one cell it shows no delimiter, so each row is read with its own best. False when that takes more bytes.
 */
static bool count_wider_rows(const struct decoder *decoder, const struct csv_header *header,
                             const struct reading *first, struct arena *arena, int *excess) {
    struct window window = first->after;
    struct reading row;
    for (int i = 0; i < FIRST_ROW_SAMPLE && window.at - first->after.at < TITLE_MAX_SIZE; i++, window = row.after) {
        if (first->count == 1 ? !read_best(decoder, header, window, arena, &row)
                              : !read_with(decoder, header->layout.dialect, window, arena, &row))
            return window.last;
        if (is_long(row.frame.flaw)) break;
        if (row.filled) *excess += row.filled > first->count ? 1 : -1;
    }
    return true;
}

/* For a first row that no column names. False when that takes more bytes. */
static bool check_first_row(const struct decoder *decoder, const struct reading *row, struct arena *arena,
                            struct csv_header *header) {
    const char *shown =
        arena_printf(arena, "line %lld (%s)", (long long)row->frame.line, value_excerpt(arena, row->frame.text));
    int excess = 0;
    if (!count_wider_rows(decoder, header, row, arena, &excess)) return false;
    if (excess > 0) {
        header->problem = arena_printf(arena,
                                       "%s has fewer cells than most lines below it; for a title above the header set "
                                       "skip_rows, or else correct the header or set delimiter",
                                       shown);
        return true;
    }
    if (!csv_rules_of(decoder)->doubts_header) return true;
    struct csv_sample below =
        csv_sample_of(header->layout.dialect, decoder_record_limit(decoder), row->after, FIRST_ROW_SAMPLE);
    enum first_row first_row = csv_judge_first_row(decoder, row->frame.text, row->names, row->count, &below, arena);
    const char *advice = headerless_advice(decoder, row, arena);
    if (first_row == FIRST_ROW_DATA)
        header->problem = arena_printf(arena,
                                       "%s looks like data, not like a header; set %s if it is data, or header: true "
                                       "if not, or skip_rows for a title",
                                       shown, advice);
    if (first_row == FIRST_ROW_TITLE)
        header->problem = arena_printf(arena,
                                       "%s looks like a title; for a title above the header set skip_rows to the "
                                       "number of lines above that, or set header: true if this is the header",
                                       shown);
    if (first_row == FIRST_ROW_ODD)
        header->doubt = arena_printf(
            arena, "%s is taken for the header, and header: true would say so. If it is data, set %s", shown, advice);
    return !below.needs_more_bytes;
}

/* A program that puts even numbers in quotes does so with nulls too. False when it takes more bytes to tell. */
static bool detect_quoting(const struct decoder *decoder, const struct reading *names, struct arena *arena,
                           struct csv_header *header) {
    if (!csv_rules_of(decoder)->detects_quoting || !names->all_quoted) return true;
    struct reading first;
    if (!read_with(decoder, header->layout.dialect, names->after, arena, &first)) return names->after.last;
    header->conventions.quotes_all = first.all_quoted && first.numbers;
    header->layout.dialect.quotes_all =
        first.all_quoted && (first.numbers || csv_known_conventions(decoder).quotes_all);
    return true;
}

/* `reading` is the first row that is not blank. Changes nothing when it takes more bytes, and returns false. */
static bool resolve_header(const struct decoder *decoder, struct reading reading, struct window *window,
                           struct arena *arena, struct csv_header *header) {
    struct csv_header result = *header;
    if (csv_rules_of(decoder)->detects_title && decoder->schema->field_count &&
        !skip_title(decoder, &result, arena, &reading))
        return false;
    result.layout.dialect = reading.dialect;
    result.layout.dialect.spaced = reading.spaced && reading.count > 1;
    result.problem = unreadable_problem(decoder, &reading, arena);
    if (!result.problem && decoder_is_sampling(decoder) && !reading.matches &&
        !check_first_row(decoder, &reading, arena, &result))
        return false;
    if (!result.problem) result.problem = match_columns(decoder, &reading, arena, &result.layout);
    result.lacks_columns = reading.matches < decoder->schema->field_count;
    if (result.problem) {
        result.line_after_title = 0;
        result.above_count = 0;
    } else {
        if (!decimal_mark_detect(decoder, reading.after, arena, &result.layout, &result.conventions) ||
            !detect_quoting(decoder, &reading, arena, &result))
            return false;
        struct str text = reading.frame.text;
        if (reading.count > 1) result.text = (struct str){arena_copy(arena, text.data, text.length), text.length};
        *window = reading.after;
    }
    *header = result;
    return true;
}

/* Without a header or a schema, a record must have as many cells as most of the first ones. */
static bool measure_width(const struct decoder *decoder, struct window window, struct csv_layout *layout) {
    size_t widths[FIRST_ROW_SAMPLE], count = 0, most = 0, width = 1;
    struct csv_sample sample = csv_sample_of(layout->dialect, decoder_record_limit(decoder), window, FIRST_ROW_SAMPLE);
    for (struct csv_cursor record; csv_sample_next(&sample, &record); count++) {
        widths[count] = csv_count_cells(record);
        size_t votes = 0;
        for (size_t i = 0; i <= count; i++) votes += widths[i] == widths[count];
        if (votes > most || (votes == most && widths[count] > width)) width = widths[count];
        most = MAX(most, votes);
    }
    layout->cell_count = layout->named_count = MIN(width, decoder->drift->max_columns + 1);
    return !sample.needs_more_bytes;
}

bool csv_header_read(const struct decoder *decoder, struct window *window, struct arena *arena,
                     struct csv_header *header) {
    size_t used = arena_used(arena);
    if (!csv_rules_of(decoder)->has_header) {
        bool is_read = (!decoder_is_inferred(decoder) || measure_width(decoder, *window, &header->layout)) &&
                       decimal_mark_detect(decoder, *window, arena, &header->layout, &header->conventions);
        arena_rewind(arena, used);
        return is_read;
    }
    for (struct reading reading; read_best(decoder, header, *window, arena, &reading); arena_rewind(arena, used)) {
        if (!reading.blank && (reading.frame.flaw || !read_separator_line(decoder, reading.frame.text, header))) {
            if (resolve_header(decoder, reading, window, arena, header)) return true;
            break;
        }
        *window = reading.after;
    }
    arena_rewind(arena, used);
    return false;
}
