/* Building the ARRAY or MAP result of a row. */
#pragma once

#include "engine/expr/function.h"

/* Makes the row an empty collection, to be added to before any other row is. */
static inline void result_start(const struct call *call, uint32_t row) {
    column_extend(call->arena, call->out, row, 0);
}

static inline void result_add(const struct call *call, uint32_t row, const struct column *from, uint32_t slot) {
    uint32_t to = column_extend(call->arena, call->out, row, 1);
    column_copy_value(call->arena, call->out->children, to, from, slot);
}

static inline void result_add_span(const struct call *call, uint32_t row, const struct column *from, struct span span) {
    uint32_t to = column_extend(call->arena, call->out, row, span.count);
    for (uint32_t i = 0; i < span.count; i++)
        column_copy_value(call->arena, call->out->children, to + i, from, span.start + i);
}

static inline void result_add_str(const struct call *call, uint32_t row, struct str text) {
    uint32_t to = column_extend(call->arena, call->out, row, 1);
    column_set_str(call->out->children, to, text);
}

static inline void result_add_entry(const struct call *call, uint32_t row, const struct column *keys, uint32_t key,
                                    const struct column *values, uint32_t value) {
    uint32_t to = column_extend(call->arena, call->out, row, 1);
    column_copy_value(call->arena, &call->out->children[0], to, keys, key);
    column_copy_value(call->arena, &call->out->children[1], to, values, value);
}

/* Fails the row when its map has a key that is null or repeated. */
void result_check_keys(const struct call *call, uint32_t row);
/* Sets the result's type, unless the key's type cannot be one. */
bool binding_map_type(struct binding *binding, const struct type *key, const struct type *value);

/* The first slot of the span whose value equals that slot of `wanted`, or NO_ROW. */
static inline uint32_t span_find(const struct column *column, struct span span, const struct column *wanted,
                                 uint32_t slot) {
    for (uint32_t i = span.start; i < span.start + span.count; i++)
        if (column_compare(column, i, wanted, slot) == 0) return i;
    return NO_ROW;
}

/* The slots of a span in the order of their values, equal ones in their own order. */
uint32_t *span_sorted(const struct eval *eval, const struct column *column, struct span span);

/* An array's elements, or a map's keys, in order for searching. */
struct sorted {
    const struct eval *eval;
    const struct column *elements;
    struct span span;
    const uint32_t *slots;
};
struct sorted sort_argument(const struct call *call, size_t arg, uint32_t row);
/* The first slot of `sorted` with this value, or NO_ROW. */
uint32_t first_equal(const struct sorted *sorted, const struct column *column, uint32_t slot);
