#include "engine/expr/functions/collection.h"

#include <stdlib.h>

static int compare_slots(const void *a, const void *b, void *column) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    int order = column_compare(column, x, column, y);
    return order ? order : (x > y) - (x < y);
}

uint32_t *span_sorted(struct arena *arena, const struct column *column, struct span span) {
    uint32_t *slots = arena_alloc(arena, span.count * sizeof(*slots));
    for (uint32_t i = 0; i < span.count; i++) slots[i] = span.start + i;
    qsort_r(slots, span.count, sizeof(*slots), compare_slots, (void *)column);
    return slots;
}

void result_check_keys(const struct call *call, uint32_t row) {
    const struct column *keys = call->out->children;
    struct span span = call->out->spans[row];
    const uint32_t *slots = span_sorted(call->arena, keys, span);
    if (span.count && !keys->valid[slots[0]]) {
        call_fail(call, row, "NULL_MAP_KEY", NULL, "a map's key is null");
        return;
    }
    for (uint32_t i = 1; i < span.count; i++) {
        if (column_compare(keys, slots[i - 1], keys, slots[i]) != 0) continue;
        call_fail(call, row, "DUPLICATED_MAP_KEY", NULL, "the key %s comes twice", value_shown(call, keys, slots[i]));
        return;
    }
}

bool binding_map_type(struct binding *binding, const struct type *key, const struct type *value) {
    if (type_contains(key, TYPE_MAP)) return binding_error(binding, "a map's key cannot hold a map");
    binding->expr->type = type_map(binding->arena, key, value);
    return true;
}
