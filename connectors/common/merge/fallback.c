#include "connectors/common/merge/fallback.h"

#include "core/data/row_codec.h"

#include <stdlib.h>

struct ordering {
    struct arena *arena;
    struct column **sequence; /* Two slots each. */
    size_t count;
};

static int compare_changes(const void *left, const void *right, void *context) {
    const struct change *a = left, *b = right;
    const struct ordering *ordering = context;
    int order = str_compare(a->key, b->key);
    if (order) return order;
    row_decode(ordering->arena, a->bytes, ordering->sequence, ordering->count, 0);
    row_decode(ordering->arena, b->bytes, ordering->sequence, ordering->count, 1);
    order = columns_compare(ordering->sequence, 0, ordering->sequence, 1, ordering->count);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

struct fallback *fallbacks_of(struct arena *arena, const struct staged_merge *staged, struct change *changes,
                              size_t count, size_t *key_count) {
    struct ordering ordering = {arena, ARENA_ARRAY(arena, struct column *, staged->order_count), staged->order_count};
    for (size_t i = 0; i < ordering.count; i++)
        ordering.sequence[i] = column_new(arena, staged->spooled->fields[staged->order[i]].type, 2);
    if (count) qsort_r(changes, count, sizeof *changes, compare_changes, &ordering);
    struct fallback *fallbacks = NULL;
    *key_count = 0;
    for (size_t first = 0, end = 1; end <= count; end++) {
        if (end < count && str_equal(changes[first].key, changes[end].key)) continue;
        ARENA_PUSH(arena, fallbacks, *key_count, (struct fallback){changes + first, changes + end, changes + end});
        first = end;
    }
    return fallbacks;
}

const struct change *fallback_next(struct fallback *fallback) {
    while (!fallback->has_base && fallback->at > fallback->first)
        if (!(--fallback->at)->is_partial) return fallback->at;
    fallback->has_base = true;
    while (fallback->at < fallback->end)
        if ((fallback->at++)->is_partial) return fallback->at - 1;
    return NULL;
}
