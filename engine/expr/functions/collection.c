#include "engine/expr/functions/collection.h"

/* Not qsort, which cannot be left at a stop. `spare` has room for half of the slots. */
static void merge_sort(const struct eval *eval, const struct column *column, uint32_t *slots, uint32_t count,
                       uint32_t *spare) {
    if (count < 2) return;
    uint32_t half = count / 2;
    merge_sort(eval, column, slots, half, spare);
    merge_sort(eval, column, slots + half, count - half, spare);
    memcpy(spare, slots, half * sizeof(*slots));
    for (uint32_t left = 0, right = half, to = 0; left < half; to++) {
        eval_check_stop(eval);
        bool takes_right = right < count && column_compare(column, slots[right], column, spare[left]) < 0;
        slots[to] = takes_right ? slots[right++] : spare[left++];
    }
}

uint32_t *span_sorted(const struct eval *eval, const struct column *column, struct span span) {
    uint32_t *slots = arena_alloc(eval->arena, ((size_t)span.count + span.count / 2) * sizeof(*slots));
    for (uint32_t i = 0; i < span.count; i++) slots[i] = span.start + i;
    merge_sort(eval, column, slots, span.count, slots + span.count);
    return slots;
}

struct sorted sort_argument(const struct call *call, size_t arg, uint32_t row) {
    struct span span = arg_span(call, arg, row);
    const struct column *elements = arg_children(call, arg);
    return (struct sorted){call->eval, elements, span, span_sorted(call->eval, elements, span)};
}

uint32_t first_equal(const struct sorted *sorted, const struct column *column, uint32_t slot) {
    uint32_t low = 0, high = sorted->span.count;
    while (low < high) {
        eval_check_stop(sorted->eval);
        uint32_t middle = low + (high - low) / 2;
        if (column_compare(sorted->elements, sorted->slots[middle], column, slot) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = low < sorted->span.count && column_compare(sorted->elements, sorted->slots[low], column, slot) == 0;
    return found ? sorted->slots[low] : NO_ROW;
}

void result_check_keys(const struct call *call, uint32_t row) {
    const struct column *keys = call->out->children;
    struct span span = call->out->spans[row];
    const uint32_t *slots = span_sorted(call->eval, keys, span);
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
