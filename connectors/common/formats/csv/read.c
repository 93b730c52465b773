#include "connectors/common/formats/csv/read.h"

#include "connectors/common/formats/csv/decimal_mark.h"
#include "connectors/common/formats/csv/multi_line.h"
#include "core/text/number_text.h"

#include <strings.h>

struct csv_reader {
    const struct decoder *decoder;
    const struct csv_layout *layout;
    struct arena *arena;
    char sure_mark; /* The decimal mark. If it is in doubt, 0xff, so that every fraction takes store_unusual. */
    struct column *columns;
    const struct value_rules **rules; /* For each column. */
};

static inline struct csv_reader reader_of(const struct decoder *decoder, const struct csv_layout *layout,
                                          struct arena *arena) {
    return (struct csv_reader){decoder, layout, arena,
                               (char)(layout->mark_doubt ? 0xff : layout->dialect.decimal_mark)};
}

/* Whether the first quote after a cell's opening one closes it, so that there is nothing to unescape. */
static inline bool ends_simple_cell(struct csv_dialect dialect, const char *quote, const char *end) {
    return quote < end && (quote[1] == dialect.delimiter || quote + 1 == end);
}

static inline bool means_null(const struct csv_reader *reader, struct str text, bool quoted) {
    const struct decoder *decoder = reader->decoder;
    if (!text.length && (!quoted || reader->layout->dialect.quotes_all)) return true;
    if (quoted && text.length) return false;
    for (size_t i = 0; i < csv_rules_of(decoder)->null_value_count; i++)
        if (str_equal(text, csv_rules_of(decoder)->null_values[i])) return true;
    return false;
}

/* With the two swapped, a point in a file of decimal commas is refused, as a comma is in any other. */
static struct str swap_marks(struct arena *arena, struct str text) {
    char *copy = arena_copy(arena, text.data, text.length);
    for (size_t i = 0; i < text.length; i++)
        if (copy[i] == '.' || copy[i] == ',') copy[i] ^= '.' ^ ',';
    return (struct str){copy, text.length};
}

static struct str with_decimal_point(const struct csv_reader *reader, const struct type *type, struct str text) {
    return reader->layout->dialect.decimal_mark == ',' && type_is_numeric(type) ? swap_marks(reader->arena, text)
                                                                                : text;
}

static bool is_usual_null(struct str text) {
    static const char *const spellings[] = {"null", "na", "n/a", "#n/a", "none", "nil", "nat", "<na>", "\\n"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (str_is_word(text, spellings[i])) return true;
    return false;
}

bool csv_spells_null(const struct decoder *decoder, struct str text) {
    return csv_rules_of(decoder)->detects_nulls && is_usual_null(str_trim_blanks(text));
}

static bool looks_like_null(struct str text) {
    return is_usual_null(text) || str_equal(text, STR("-")) || str_equal(text, STR("?")) || str_is_word(text, "nan");
}

/* pandas writes 12.0 in a column of whole numbers that has a null. Three zeros may be thousands, and stay. */
static struct str without_zero_fraction(struct str text) {
    size_t end = text.length;
    while (end && text.data[end - 1] == '0') end--;
    bool is_zero = end > 1 && text.data[end - 1] == '.' && end < text.length && text.length - end != 3;
    return is_zero ? (struct str){text.data, end - 1} : text;
}

static bool store_unusual(const struct csv_reader *reader, const struct value_rules *rules, struct str text,
                          struct column *column, uint32_t row) {
    text = str_trim_blanks(text);
    if (reader->layout->mark_doubt && type_is_numeric(column->type) && decimal_mark_forbids(reader->layout, text))
        return false;
    struct str value = with_decimal_point(reader, column->type, text);
    if (type_is_integer(column->type)) value = without_zero_fraction(value);
    return value_read_text(rules, value, column, row) || !text.length || csv_spells_null(reader->decoder, text);
}

static ALWAYS_INLINE bool store_cell(const struct csv_reader *reader, struct str text, int field, uint32_t row) {
    struct column *column = &reader->columns[field];
    const struct type *type = column->type;
    if (type->layout == LAYOUT_STR) {
        column_set_str(column, row, text);
        return true;
    }
    if (type_is_numeric(type)) {
        struct plain_number number;
        const char *end = plain_number_scan(text.data, reader->sure_mark, &number);
        if (LIKELY(end == text.data + text.length && plain_number_store(number, column, row))) return true;
    } else if (type->id == TYPE_BOOLEAN) {
        if (LIKELY(str_equal(text, STR("true")) || str_equal(text, STR("false")))) {
            column_set_i64(column, row, text.length == strlen("true"));
            return true;
        }
    } else if (type->id == TYPE_TIMESTAMP && value_read_time(reader->rules[field], text, column, row)) {
        return true;
    }
    return store_unusual(reader, reader->rules[field], text, column, row);
}

bool csv_store_cell(const struct decoder *decoder, const struct csv_layout *layout, struct arena *arena,
                    const struct value_rules *rules, struct str text, struct column *column, uint32_t row) {
    struct csv_reader reader = reader_of(decoder, layout, arena);
    reader.columns = column;
    reader.rules = &rules;
    return store_cell(&reader, text, 0, row);
}

static const char *cell_advice(const struct csv_reader *reader, const struct type *type, struct str text) {
    if (looks_like_null(text)) return "if that means no value, list it under null_values";
    if (text.length > 1 && text.data[0] == '#' && !is_digit(text.data[1]))
        return "if that is a spreadsheet's error, correct the cell, or list it under null_values";
    double number;
    bool has_digit = false;
    for (size_t i = 0; i < text.length; i++) has_digit |= is_digit(text.data[i]);
    if (!type_is_numeric(type) || !has_digit || double_parse(text, &number)) return NULL;
    if (!double_parse(swap_marks(reader->arena, text), &number))
        return "for numbers with separators or units, make the column STRING in the schema and convert it in a step";
    if (reader->layout->dialect.decimal_mark == ',') return "decimal_mark is ','";
    return "if that is a decimal comma, set decimal_mark: ','";
}

static const char *misfit_message(const struct csv_reader *reader, int field, struct str text) {
    struct field column = reader->decoder->needed->fields[field];
    struct str read = with_decimal_point(reader, column.type, str_trim_blanks(text));
    const char *shown = arena_printf(reader->arena, "'%s'", value_excerpt(reader->arena, text));
    const char *advice =
        type_is_numeric(column.type) ? decimal_mark_advice(reader->decoder, reader->layout, text) : NULL;
    return value_misfit_message(reader->arena, reader->rules[field], column.name, column.type, shown, read,
                                advice ? advice : cell_advice(reader, column.type, read));
}

const char *stray_quote_message(struct csv_dialect dialect, struct arena *arena) {
    return arena_printf(arena,
                        "a cell opens with %c but does not end with one; write a %c inside it as %c%c, or set escape "
                        "or quote to what the data uses",
                        dialect.quote, dialect.quote, dialect.escape, dialect.quote);
}

#define SHORT_ROW_ADVICE "if short rows only leave out empty cells, set pad_short_rows: true"

static const char *shape_advice(const struct csv_reader *reader, size_t count) {
    if (count < reader->layout->cell_count)
        return count == 1 ? "if it uses another delimiter, set delimiter; " SHORT_ROW_ADVICE : SHORT_ROW_ADVICE;
    if (decoder_is_inferred(reader->decoder))
        return reader->layout->names
                   ? "a cell that holds the delimiter must be in quotes, and a title above the header needs skip_rows"
                   : "a cell that holds the delimiter must be in quotes; " SHORT_ROW_ADVICE;
    return "a cell that holds the delimiter must be in quotes, or follow an `escape`";
}

/* NULL when the record has its cells and no more, though empty ones may follow as spreadsheets leave them. */
static const char *shape_problem(const struct csv_reader *reader, struct str record) {
    const struct csv_layout *layout = reader->layout;
    const struct decoder *decoder = reader->decoder;
    size_t count = 0, filled = 0;
    struct csv_cursor cursor = csv_cursor_of(layout->dialect, record);
    for (struct csv_cell cell; csv_next_cell(&cursor, NULL, &cell);) {
        count++;
        if (cell.text.length) filled = count;
    }
    if (cursor.has_stray) return stray_quote_message(layout->dialect, reader->arena);
    if (filled <= layout->cell_count && count >= layout->named_count) return NULL;
    if (filled <= layout->cell_count && csv_rules_of(decoder)->pads_short_rows)
        return csv_rules_of(decoder)->doubts_quotes && csv_has_line_break(record)
                   ? "the record is short, and its quotes enclose lines that may be short rows; " MERGED_ROWS_ADVICE
                   : NULL;
    bool is_measured = !csv_rules_of(decoder)->has_header && decoder_is_inferred(decoder);
    const char *standard = is_measured                         ? "file's usual record"
                           : csv_rules_of(decoder)->has_header ? "header"
                                                               : "schema";
    return arena_printf(reader->arena, "the record has %zu cell%s, but the %s has %zu; %s", count,
                        count == 1 ? "" : "s", standard, layout->cell_count, shape_advice(reader, count));
}

/* The places of one byte among the 64 bytes from `start`, so that one scan serves several cells. */
struct places {
    const char *start;
    uint64_t places;
};

static inline const char *find_byte(struct places *known, const char *at, const char *end, char byte) {
    uint64_t ahead = at - known->start < 64 ? known->places >> (at - known->start) : 0;
    if (!ahead) {
        ahead = scan_places(at, byte) | (uint64_t)scan_places(at + 32, byte) << 32;
        if (end - at < 64) ahead |= UINT64_C(1) << (end - at);
        if (!ahead) return scan_until(at + 64, end, byte);
        *known = (struct places){at, ahead};
    }
    return at + __builtin_ctzll(ahead);
}

static bool is_usual(const struct csv_reader *reader) {
    struct csv_dialect dialect = reader->layout->dialect;
    return dialect.quote == '"' && dialect.escape == '"' && !dialect.spaced && !dialect.delimiter_rest &&
           !csv_rules_of(reader->decoder)->null_value_count;
}

/* Returns why the record gives no row, or NULL. `usual` is a constant, which gives most files a leaner loop. */
static ALWAYS_INLINE const char *read_record(const struct csv_reader *reader, struct str record, uint32_t row,
                                             bool usual) {
    struct csv_layout layout = *reader->layout;
    if (usual) {
        layout.dialect.quote = layout.dialect.escape = '"';
        layout.dialect.spaced = false;
        layout.dialect.delimiter_rest = NULL;
    }
    bool needs_full_scan = layout.dialect.delimiter_rest || (csv_has_own_escape(layout.dialect) &&
                                                             memchr(record.data, layout.dialect.escape, record.length));
    const char *at = record.data, *end = at + record.length;
    struct places delimiters = {at, 0}, quotes = {at, 0};
    for (size_t cell = 0; cell < layout.cell_count; cell++) {
        if (UNLIKELY(at > end)) return shape_problem(reader, record);
        int field = layout.fields[cell];
        bool quoted = csv_opens_quote(layout.dialect, at);
        const char *stop = NULL;
        struct str text = {0};
        if (quoted && !needs_full_scan) {
            const char *closing = find_byte(&quotes, at + 1, end, layout.dialect.quote);
            text = (struct str){at + 1, (size_t)(closing - at - 1)};
            if (LIKELY(ends_simple_cell(layout.dialect, closing, end))) stop = closing + 1;
        } else if (!needs_full_scan) {
            stop = find_byte(&delimiters, at, end, layout.dialect.delimiter);
            text = (struct str){at, (size_t)(stop - at)};
            quoted = !text.length && csv_is_dump(layout.dialect);
        }
        if (needs_full_scan || (quoted && UNLIKELY(!stop))) {
            struct csv_cell read;
            stop = csv_read_cell(reader->layout->dialect, at, end, field == CELL_UNUSED ? NULL : reader->arena, &read);
            if (!stop) return shape_problem(reader, record);
            text = read.text;
            quoted = read.quoted;
        }
        at = csv_skip_delimiter(layout.dialect, stop, end);
        if (field == CELL_UNUSED || ((!usual || !text.length) && means_null(reader, text, quoted))) continue;
        if (LIKELY(store_cell(reader, text, field, row))) continue;
        const char *problem = shape_problem(reader, record);
        return problem ? problem : misfit_message(reader, field, text);
    }
    return LIKELY(at > end) ? NULL : shape_problem(reader, record);
}

void decode_csv(const struct decoder *decoder, const struct csv_layout *layout, struct arena *arena,
                const struct str *records, uint32_t count, struct column *rows, const char **failures) {
    struct csv_reader reader = reader_of(decoder, layout, arena);
    reader.columns = rows->children;
    reader.rules = ARENA_ARRAY(arena, const struct value_rules *, rows->type->field_count);
    for (size_t i = 0; i < rows->type->field_count; i++)
        reader.rules[i] = value_rules_for(&decoder->rules, rows->type->fields[i].name);
    bool usual = is_usual(&reader);
    for (uint32_t i = 0; i < count; i++)
        if (records[i].data && !failures[i])
            failures[i] =
                usual ? read_record(&reader, records[i], i, true) : read_record(&reader, records[i], i, false);
}

struct csv_layout csv_layout_of_schema(const struct decoder *decoder, struct arena *arena) {
    int *fields = ARENA_ARRAY(arena, int, decoder->schema->field_count);
    for (size_t i = 0, next = 0; i < decoder->schema->field_count; i++) {
        bool needed = next < decoder->needed->field_count &&
                      decoder->needed->fields[next].name == decoder->schema->fields[i].name;
        fields[i] = needed ? (int)next++ : CELL_UNUSED;
    }
    return (struct csv_layout){csv_rules_of(decoder)->dialect, decoder->schema->field_count,
                               decoder->schema->field_count, fields};
}
