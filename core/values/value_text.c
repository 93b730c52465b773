#include "core/values/value_text.h"

#include "core/text/decimal.h"
#include "core/text/number_text.h"
#include "core/time/interval_text.h"
#include "core/time/time_text.h"

_Static_assert(VALUE_TEXT_MAX >= INTERVAL_TEXT_MAX, "the longest text of a value is an interval's");

char *value_text_put(char *out, const struct column *column, uint32_t row, const struct time_zone *zone) {
    const struct type *type = column->type;
    switch (type->id) {
    case TYPE_BOOLEAN: return column->i64[row] ? bytes_put(out, "true", 4) : bytes_put(out, "false", 5);
    case TYPE_FLOAT: return float_put(out, (float)column->f64[row]);
    case TYPE_DOUBLE: return double_put(out, column->f64[row]);
    case TYPE_DECIMAL: return decimal_put(out, (struct decimal){column->i128[row], type->scale});
    case TYPE_DATE: return date_put(out, column->i64[row]);
    case TYPE_TIMESTAMP: return timestamp_put(out, column->i64[row], zone);
    case TYPE_TIMESTAMP_NTZ: return timestamp_put(out, column->i64[row], NULL);
    case TYPE_INTERVAL_TIME:
    case TYPE_INTERVAL_MONTH: return interval_put(out, column->i64[row], type);
    default: return int64_put(out, column->i64[row]);
    }
}

static void append_elements(struct buffer *out, const struct column *column, struct span span,
                            const struct time_zone *zone) {
    bool map = column->type->id == TYPE_MAP;
    buffer_append_char(out, map ? '{' : '[');
    for (uint32_t i = 0; i < span.count; i++) {
        if (i) buffer_append_text(out, ", ");
        value_text_append(out, &column->children[0], span.start + i, zone);
        if (!map) continue;
        buffer_append_text(out, " -> ");
        value_text_append(out, &column->children[1], span.start + i, zone);
    }
    buffer_append_char(out, map ? '}' : ']');
}

static void append_fields(struct buffer *out, const struct column *column, uint32_t row, const struct time_zone *zone) {
    buffer_append_char(out, '{');
    for (size_t i = 0; i < column->type->field_count; i++) {
        if (i) buffer_append_text(out, ", ");
        value_text_append(out, &column->children[i], row, zone);
    }
    buffer_append_char(out, '}');
}

void value_text_append(struct buffer *out, const struct column *column, uint32_t row, const struct time_zone *zone) {
    if (!column->valid[row]) {
        buffer_append_text(out, "null");
        return;
    }
    switch (column->type->layout) {
    case LAYOUT_STR: buffer_append(out, column->str[row].data, column->str[row].length); break;
    case LAYOUT_SPAN: append_elements(out, column, column->spans[row], zone); break;
    case LAYOUT_STRUCT: append_fields(out, column, row, zone); break;
    default: buffer_end_at(out, value_text_put(buffer_reserve(out, VALUE_TEXT_MAX), column, row, zone));
    }
}
