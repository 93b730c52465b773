#include "core/data/unavailable.h"

bool type_can_be_unavailable(const struct type *type) {
    if (type->layout != LAYOUT_SPAN) return type->layout == LAYOUT_STR;
    const struct type *first = type->fields[0].type;
    if (type->id == TYPE_MAP) return first->id == TYPE_STRING && type->fields[1].type->id == TYPE_STRING;
    return first->layout == LAYOUT_STR || first->id == TYPE_INT || first->id == TYPE_BIGINT || first->id == TYPE_DATE;
}

bool text_is_unavailable(struct str text) {
    return str_equal(text, STR(UNAVAILABLE_VALUE)) || str_equal(text, STR(UNAVAILABLE_JSON)) ||
           str_equal(text, STR(UNAVAILABLE_UUID)) || str_equal(text, STR(UNAVAILABLE_BASE64)) ||
           str_equal(text, STR(UNAVAILABLE_HEX));
}

bool value_is_unavailable(const struct column *column, uint32_t row) {
    struct str placeholder = STR(UNAVAILABLE_VALUE);
    if (!column->valid[row] || !type_can_be_unavailable(column->type)) return false;
    if (column->type->layout == LAYOUT_STR) return text_is_unavailable(column->str[row]);
    struct span span = column->spans[row];
    const struct column *elements = column->children;
    if (elements->type->layout == LAYOUT_STR) return span.count == 1 && text_is_unavailable(elements->str[span.start]);
    /* An array of numbers has one for each byte. */
    if (span.count != placeholder.length) return false;
    for (uint32_t i = 0; i < span.count; i++)
        if (elements->i64[span.start + i] != placeholder.data[i]) return false;
    return true;
}
