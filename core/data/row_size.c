#include "core/data/row_size.h"

bool type_varies_in_size(const struct type *type) {
    bool varies = type->layout == LAYOUT_STR || type->layout == LAYOUT_SPAN;
    for (size_t i = 0; i < type->field_count && !varies; i++) varies = type_varies_in_size(type->fields[i].type);
    return varies;
}

struct measure {
    size_t value_bytes; /* Of a number, or of what goes with a string or an array. */
    bool counts_names;
    size_t most;
};

/* Some slots: those that `rows` lists or, if that is NULL, a span. */
static size_t slots_size(const struct measure *measure, const struct column *column, const uint32_t *rows,
                         struct span span) {
    const struct type *type = column->type;
    size_t size = type->layout == LAYOUT_STRUCT ? 0 : span.count * measure->value_bytes;
    if (type->layout == LAYOUT_STR)
        for (uint32_t n = 0; n < span.count; n++) size += column->str[rows ? rows[n] : span.start + n].length;
    for (size_t i = 0; i < type->field_count; i++) {
        const struct column *child = &column->children[i];
        if (type->layout == LAYOUT_STRUCT)
            size += slots_size(measure, child, rows, span) +
                    (measure->counts_names ? span.count * strlen(type->fields[i].name) : 0);
        for (uint32_t n = 0; type->layout == LAYOUT_SPAN && n < span.count && size <= measure->most; n++)
            size += slots_size(measure, child, NULL, column->spans[rows ? rows[n] : span.start + n]);
    }
    return size;
}

size_t values_bytes(const struct column *column, struct selection rows, size_t most) {
    return slots_size(&(struct measure){8, false, most}, column, rows.rows, (struct span){0, rows.count});
}

static size_t rows_size_up_to(const struct batch *batch, struct selection rows, size_t most) {
    const struct measure as_text = {12, true, most};
    size_t size = 0;
    for (size_t i = 0; i < batch->schema->field_count; i++)
        if (batch->columns[i])
            size += rows.count * strlen(batch->schema->fields[i].name) +
                    slots_size(&as_text, batch->columns[i], rows.rows, (struct span){0, rows.count});
    return size;
}

size_t rows_written_size(const struct batch *batch, struct selection rows) {
    return rows_size_up_to(batch, rows, SIZE_MAX);
}

/* The steps grow, so that little is measured that is not taken. */
struct selection rows_take_slice(const struct batch *batch, struct selection *rest, size_t bytes, size_t *size) {
    struct selection slice = {rest->rows, 0};
    size_t total = 0;
    while (slice.count < rest->count) {
        uint32_t step = MIN(MAX(slice.count, 1), rest->count - slice.count);
        size_t more =
            rows_size_up_to(batch, (struct selection){rest->rows + slice.count, step}, slice.count ? bytes : SIZE_MAX);
        if (slice.count && total + more > bytes) break;
        total += more;
        slice.count += step;
    }
    if (slice.count) *rest = (struct selection){rest->rows + slice.count, rest->count - slice.count};
    if (size) *size = total;
    return slice;
}
