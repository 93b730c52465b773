/* How large values are once they are written out, as opposed to the memory that they share in a column. */
#include "engine/expr/expr.h"

#define SLOT_BYTES 8

bool type_varies_in_size(const struct type *type) {
    bool varies = type->layout == LAYOUT_STR || type->layout == LAYOUT_SPAN;
    for (size_t i = 0; i < type->field_count && !varies; i++) varies = type_varies_in_size(type->fields[i].type);
    return varies;
}

static size_t span_bytes(const struct column *column, struct span span, size_t most) {
    enum layout layout = column->type->layout;
    size_t bytes = layout == LAYOUT_STRUCT ? 0 : (size_t)span.count * SLOT_BYTES;
    uint32_t end = span.start + span.count;
    if (layout == LAYOUT_STR)
        for (uint32_t slot = span.start; slot < end; slot++) bytes += column->str[slot].length;
    for (size_t i = 0; i < column->type->field_count; i++) {
        if (layout == LAYOUT_STRUCT) bytes += span_bytes(&column->children[i], span, most);
        for (uint32_t slot = span.start; layout == LAYOUT_SPAN && slot < end && bytes <= most; slot++)
            bytes += span_bytes(&column->children[i], column->spans[slot], most);
    }
    return bytes;
}

size_t values_bytes(const struct column *column, struct selection rows, size_t most) {
    enum layout layout = column->type->layout;
    size_t bytes = layout == LAYOUT_STRUCT ? 0 : (size_t)rows.count * SLOT_BYTES;
    if (layout == LAYOUT_STR)
        FOR_EACH_ROW (row, rows) bytes += column->str[row].length;
    for (size_t i = 0; i < column->type->field_count; i++) {
        if (layout == LAYOUT_STRUCT) bytes += values_bytes(&column->children[i], rows, most);
        for (uint32_t n = 0; layout == LAYOUT_SPAN && n < rows.count && bytes <= most; n++)
            bytes += span_bytes(&column->children[i], column->spans[rows.rows[n]], most);
    }
    return bytes;
}
