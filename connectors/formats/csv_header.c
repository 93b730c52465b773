#include "connectors/formats/csv_header.h"

#include "connectors/formats/csv_read.h"
#include "connectors/formats/drift.h"
#include "core/number_text.h"
#include "core/utf8.h"

#include <ctype.h>

static const char usual_delimiters[] = ",;\t|";

/* The header as it reads with one delimiter. */
struct reading {
    struct csv_dialect dialect;
    struct window after;
    struct frame frame;
    const char **names;
    size_t count, matches;
    bool blank, spaced;
};

static const char *header_name(struct csv_dialect dialect, struct str text, struct arena *arena) {
    text = str_trim_blanks(text);
    /* After a space, as in `"id", "name"`, a quote is part of the cell. */
    if (text.length >= 2 && text.data[0] == dialect.quote && text.data[text.length - 1] == dialect.quote)
        text = (struct str){text.data + 1, text.length - 2};
    return arena_strndup(arena, text.data, text.length);
}

static bool read_with(const struct decoder *decoder, struct csv_dialect dialect, struct window window,
                      struct arena *arena, struct reading *reading) {
    *reading = (struct reading){.dialect = dialect, .after = window};
    if (!frame_next(&reading->after, dialect, decoder->max_record_size, &reading->frame)) return false;
    if (reading->frame.flaw) return true;
    reading->blank = true;
    reading->spaced = dialect.delimiter != ' ';
    for (const char *at = reading->frame.text.data, *end = at + reading->frame.text.length; at <= end; at++) {
        if (reading->count) reading->spaced &= *at == ' ';
        struct str text;
        at = csv_read_cell(dialect, at, end, arena, &text);
        ASSERT(at);
        const char *name = header_name(dialect, text, arena);
        ARENA_PUSH(arena, reading->names, reading->count, name);
        reading->matches += type_find_field(decoder->schema, name) >= 0;
        reading->blank &= !name[0];
    }
    return true;
}

/* The best delimiter is the one that shows the most of the schema's columns, or else the most cells. */
static bool read_best(const struct decoder *decoder, const struct csv_header *header, struct window window,
                      struct arena *arena, struct reading *best) {
    struct csv_dialect dialect = header->layout.dialect;
    if (!read_with(decoder, dialect, window, arena, best)) return false;
    if (!decoder->detects_delimiter || header->delimiter_named) return true;
    for (const char *delimiter = usual_delimiters + 1; *delimiter; delimiter++) {
        if (*delimiter == dialect.quote || *delimiter == dialect.escape) continue;
        dialect.delimiter = *delimiter;
        struct reading other;
        if (!read_with(decoder, dialect, window, arena, &other)) return false;
        if (other.matches > best->matches || (other.matches == best->matches && other.count > best->count))
            *best = other;
    }
    return true;
}

static bool read_separator_line(const struct decoder *decoder, struct str line, struct csv_header *header) {
    if (line.length != 5 || memcmp(line.data, "sep=", 4) != 0 || header->delimiter_named) return false;
    char delimiter = line.data[4];
    struct csv_dialect *dialect = &header->layout.dialect;
    if (!ispunct((uint8_t)delimiter) && delimiter != '\t') return false;
    if (delimiter == dialect->quote || delimiter == dialect->escape) return false;
    if (decoder->detects_delimiter) dialect->delimiter = delimiter;
    header->delimiter_named = true;
    return true;
}

static const char *no_match_problem(const struct decoder *decoder, const struct reading *reading, struct arena *arena) {
    return arena_printf(arena,
                        "the header on line %lld (%s) names none of the schema's columns, such as '%s'; for a title "
                        "above the header set skip_rows, for no header set header: false, or set delimiter",
                        (long long)reading->frame.line, value_excerpt(arena, reading->frame.text),
                        decoder->schema->fields[0].name);
}

static const char *match_columns(const struct decoder *decoder, const struct reading *reading, struct arena *arena,
                                 struct csv_layout *layout) {
    if (reading->frame.flaw)
        return arena_printf(arena, "the header cannot be read: %s",
                            reading->frame.flaw == FLAW_TOO_LONG ? too_long_message(decoder, arena)
                                                                 : stray_quote_message(reading->dialect, arena));
    if (!utf8_is_valid(reading->frame.text))
        return arena_printf(arena, "the header (%s) is not valid UTF-8; set encoding, such as encoding: windows-1252",
                            value_excerpt(arena, reading->frame.text));
    if (!reading->matches && !(decoder->drift && decoder->drift->sampling))
        return no_match_problem(decoder, reading, arena);
    /* Spreadsheets leave nameless cells at the end. */
    size_t count = reading->count;
    while (count > 1 && !reading->names[count - 1][0]) count--;
    int *fields = ARENA_ARRAY(arena, int, reading->count);
    bool *taken = ARENA_ARRAY(arena, bool, decoder->needed->field_count);
    for (size_t i = 0; i < reading->count; i++) {
        fields[i] = type_find_field(decoder->needed, reading->names[i]);
        if (fields[i] == CELL_UNUSED) continue;
        if (taken[fields[i]])
            return arena_printf(arena,
                                "the header names column '%s' twice; rename one, or set header: false and skip_rows: 1",
                                decoder->needed->fields[fields[i]].name);
        taken[fields[i]] = true;
    }
    layout->cell_count = reading->count;
    layout->named_count = count;
    layout->fields = fields;
    layout->names = reading->names;
    return NULL;
}

bool csv_header_read(const struct decoder *decoder, struct window *window, struct arena *arena,
                     struct csv_header *header) {
    for (size_t used = arena_used(arena);; arena_rewind(arena, used)) {
        struct reading reading;
        if (!read_best(decoder, header, *window, arena, &reading)) {
            arena_rewind(arena, used);
            return false;
        }
        if (!reading.blank && (reading.frame.flaw || !read_separator_line(decoder, reading.frame.text, header))) {
            header->layout.dialect = reading.dialect;
            header->layout.dialect.spaced = reading.spaced && reading.count > 1;
            header->problem = match_columns(decoder, &reading, arena, &header->layout);
            if (!header->problem) *window = reading.after;
            return true;
        }
        *window = reading.after;
    }
}
