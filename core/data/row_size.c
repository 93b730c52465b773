#include "core/data/row_size.h"

/* Of a number, or of what goes with a string. */
#define VALUE_BYTES 12

static size_t slots_size(const struct column *column, const char *name, struct span slots) {
    size_t size = slots.count * (VALUE_BYTES + (name ? strlen(name) : 0));
    const struct type *type = column->type;
    for (uint32_t slot = slots.start; slot < slots.start + slots.count; slot++) {
        if (type->layout != LAYOUT_STR && !type_is_nested(type)) break;
        if (!column->valid[slot]) continue;
        if (type->layout == LAYOUT_STR) size += column->str[slot].length;
        for (size_t i = 0; i < type->field_count; i++)
            size += type->layout == LAYOUT_SPAN
                        ? slots_size(&column->children[i], NULL, column->spans[slot])
                        : slots_size(&column->children[i], type->fields[i].name, (struct span){slot, 1});
    }
    return size;
}

size_t rows_written_size(const struct batch *batch, struct selection rows) {
    size_t size = 0;
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        const struct column *column = batch->columns[i];
        if (!column) continue;
        size += rows.count * (VALUE_BYTES + strlen(batch->schema->fields[i].name));
        if (column->type->layout == LAYOUT_STR) {
            FOR_EACH_ROW (row, rows) size += column->str[row].length;
        } else if (type_is_nested(column->type)) {
            FOR_EACH_ROW (row, rows) size += slots_size(column, NULL, (struct span){row, 1});
        }
    }
    return size;
}

/* The steps grow, so that little is measured that is not taken. */
struct selection rows_take_slice(const struct batch *batch, struct selection *rest, size_t bytes, size_t *size) {
    struct selection slice = {rest->rows, 0};
    size_t total = 0;
    while (slice.count < rest->count) {
        uint32_t step = MIN(MAX(slice.count, 1), rest->count - slice.count);
        size_t more = rows_written_size(batch, (struct selection){rest->rows + slice.count, step});
        if (slice.count && total + more > bytes) break;
        total += more;
        slice.count += step;
    }
    if (slice.count) *rest = (struct selection){rest->rows + slice.count, rest->count - slice.count};
    if (size) *size = total;
    return slice;
}
