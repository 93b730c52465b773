/* Rows as CSV that reads back to the same values. A nested value is written as JSON, and BINARY as base64. */
#include "connectors/common/formats/csv/csv.h"
#include "connectors/common/formats/csv/multi_line.h"
#include "core/json/json_write.h"
#include "core/text/base64.h"
#include "core/text/ddl.h"
#include "core/time/time_text.h"
#include "core/values/value_text.h"

#include <ctype.h>

struct csv_style {
    struct csv_dialect dialect;
    const struct time_zone *zone;
    bool escape_formulas;
    struct str header; /* Without its newline; empty if files have none. */
};

static bool starts_formula(struct str text) { return text.length && text.data[0] && strchr("=+-@\t\r", text.data[0]); }

/* Spaces at either end are quoted too, since many readers trim them. */
static bool needs_quotes(struct csv_dialect dialect, struct str text) {
    if (dialect.quotes_all || !text.length) return true;
    if (isblank((uint8_t)text.data[0]) || isblank((uint8_t)text.data[text.length - 1])) return true;
    bool found = false;
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        found |= (byte == dialect.delimiter) | (byte == dialect.quote) | (byte == dialect.escape) | is_line_break(byte);
    }
    return found;
}

static void append_cell(struct csv_dialect dialect, struct str text, bool is_formula, struct buffer *out) {
    char *at = buffer_reserve(out, 2 * text.length + 4);
    if (!is_formula && !needs_quotes(dialect, text)) {
        out->length = (size_t)(bytes_put(at, text.data, text.length) - out->data);
        return;
    }
    *at++ = dialect.quote;
    if (is_formula && (dialect.quote == '\'' || dialect.escape == '\'')) *at++ = dialect.escape;
    if (is_formula) *at++ = '\'';
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == dialect.quote || text.data[i] == dialect.escape) *at++ = dialect.escape;
        *at++ = text.data[i];
    }
    *at++ = dialect.quote;
    out->length = (size_t)(at - out->data);
}

static void append_text(const struct csv_style *style, struct str text, struct buffer *out) {
    append_cell(style->dialect, text, style->escape_formulas && starts_formula(text), out);
}

static void append_encoded(const struct csv_style *style, const struct column *column, uint32_t row,
                           struct buffer *out) {
    AUTO_BUFFER struct buffer text = {0};
    if (column->type->id == TYPE_BINARY) {
        char *start = buffer_reserve(&text, base64_encoded_size(column->str[row].length) + 1);
        text.length = (size_t)(base64_encode(start, column->str[row]) - start);
    } else {
        json_append_value(&text, column, row, (struct json_style){.zone = style->zone});
    }
    append_text(style, buffer_str(&text), out);
}

static void append_value(const struct csv_style *style, const struct column *column, uint32_t row, struct buffer *out) {
    char text[VALUE_TEXT_MAX], *end;
    switch (column->type->id) {
    case TYPE_STRING: append_text(style, column->str[row], out); return;
    case TYPE_BINARY:
    case TYPE_ARRAY:
    case TYPE_MAP:
    case TYPE_STRUCT: append_encoded(style, column, row, out); return;
    case TYPE_TIMESTAMP: end = timestamp_put_iso(text, column->i64[row], style->zone, TIME_MICROS); break;
    case TYPE_TIMESTAMP_NTZ: end = timestamp_ntz_put_iso(text, column->i64[row], TIME_MICROS); break;
    default: end = value_text_put(text, column, row, style->zone);
    }
    if (style->dialect.decimal_mark != '.' && type_is_numeric(column->type)) {
        char *point = memchr(text, '.', (size_t)(end - text));
        if (point) *point = style->dialect.decimal_mark;
    }
    append_cell(style->dialect, (struct str){text, (size_t)(end - text)}, false, out);
}

static inline void append_delimiter(struct csv_dialect dialect, struct buffer *out) {
    buffer_append_char(out, dialect.delimiter);
    if (UNLIKELY(dialect.delimiter_rest)) buffer_append_text(out, dialect.delimiter_rest);
}

static void append_header(const struct csv_style *style, const struct type *schema, struct buffer *out) {
    for (size_t i = 0; i < schema->field_count; i++) {
        if (i) append_delimiter(style->dialect, out);
        append_text(style, str_of(schema->fields[i].name), out);
    }
    buffer_append_char(out, '\n');
}

/*
 * A row of nulls would be a blank row, which readers skip, so one cell is written as "". Returns which, or `count`
 * for any other row. Only in a STRING column does that not read back as null.
 */
static size_t placeholder_cell(struct column *const *columns, size_t count, uint32_t row) {
    size_t cell = 0;
    for (size_t i = 0; i < count; i++) {
        if (columns[i]->valid[row]) return count;
        if (columns[cell]->type->id == TYPE_STRING) cell = i;
    }
    return cell;
}

static void append_cells(const struct csv_style *style, struct column *const *columns, size_t count, uint32_t row,
                         struct buffer *out) {
    size_t placeholder = placeholder_cell(columns, count, row);
    for (size_t i = 0; i < count; i++) {
        if (i) append_delimiter(style->dialect, out);
        if (columns[i]->valid[row]) append_value(style, columns[i], row, out);
        if (i == placeholder) append_text(style, STR(""), out);
    }
}

/* Whether a reader would take the row, which ends `out`, for a repeated header or for rows between stray quotes. */
static bool is_misleading(const struct csv_style *style, size_t cell_count, struct buffer *out, size_t start) {
    *buffer_reserve(out, 1 + ARENA_SLACK) = '\n';
    struct str row = {out->data + start, out->length - start};
    if (str_equal(row, style->header)) return true;
    return line_end(row.data) < row.data + row.length &&
           csv_judge_lines(style->dialect, row, cell_count) != LINES_OF_CELL;
}

static bool append_row(const struct encoder *encoder, struct column *const *columns, uint32_t row, struct buffer *out) {
    const struct csv_style *style = encoder->state;
    size_t start = out->length, count = encoder->schema->field_count;
    append_cells(style, columns, count, row, out);
    if (LIKELY(!is_misleading(style, count, out, start))) return true;
    struct csv_style quoting = *style;
    quoting.dialect.quotes_all = true;
    out->length = start;
    append_cells(&quoting, columns, count, row, out);
    return true;
}

void csv_encode(const struct encoder *encoder, const struct batch *batch, struct buffer *out, struct str *messages) {
    encode_rows(encoder, batch, out, messages, append_row);
}

static bool check_columns(const struct connector_binding *binding, const struct type *schema) {
    /* A column that the data brings must not stop the pipeline, so it is written as JSON or base64. */
    if (binding->schema_is_inferred) return true;
    bool good = true;
    for (size_t i = 0; i < schema->field_count; i++) {
        struct field field = schema->fields[i];
        if (!type_is_nested(field.type) && field.type->id != TYPE_BINARY) continue;
        good = DIAGNOSE_OPTION(binding, "format", "CSV cannot hold column '%s' of type %s; %s, or use format: json",
                               field.name, ddl_type_text(binding->arena, field.type),
                               field.type->id == TYPE_BINARY   ? "turn it into text with base64 or a cast"
                               : field.type->id == TYPE_STRUCT ? "select its fields or turn it into text with to_json"
                                                               : "turn it into text with to_json");
    }
    return good;
}

bool csv_encoder_bind(const struct connector_binding *binding, const void *options, struct encoder *encoder) {
    const struct csv_write_options *own = options;
    struct csv_style *style = encoder->state = ARENA_NEW(binding->arena, struct csv_style);
    *style = (struct csv_style){.zone = binding->zone, .escape_formulas = own->escape_formulas};
    bool good = check_columns(binding, encoder->schema);
    if (!csv_dialect_bind(binding, binding->node, &own->dialect, encoder->framing, &style->dialect)) return false;
    if (!style->dialect.quote)
        return DIAGNOSE_OPTION(binding, "quote",
                               "quote cannot be empty: a cell that holds the delimiter could not be written");
    if (own->dialect.header && encoder->framing == FRAMING_STREAM) {
        struct buffer header = {.arena = binding->arena};
        append_header(style, encoder->schema, &header);
        encoder->header = buffer_str(&header);
        style->header = (struct str){header.data, header.length - 1};
    }
    return good;
}
