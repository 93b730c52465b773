/* Hashes are spread evenly, so one pass into as many buckets as entries leaves little for a second pass to do. */
#include "core/base/memory.h"
#include "state/hot_table.h"

#include <stdlib.h>

#define CROWDED_BUCKET 32

static int compare_items(const void *left, const void *right) {
    const struct listed_entry *a = left, *b = right;
    if (LIKELY(a->hash != b->hash)) return a->hash < b->hash ? -1 : 1;
    return str_compare(hot_entry_key(a->entry), hot_entry_key(b->entry));
}

static void insertion_sort(struct listed_entry *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        struct listed_entry item = items[i];
        size_t at = i;
        for (; at > 0 && compare_items(&item, &items[at - 1]) < 0; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}

void entry_list_sort(struct entry_list *list, unsigned shard_bits) {
    size_t count = list->count;
    if (count < 2) return;
    unsigned shift = (unsigned)__builtin_clzll(count);
    size_t bucket_count = (size_t)1 << (64 - shift);
    AUTO_FREE struct listed_entry *unsorted = list->items;
    AUTO_FREE uint32_t *starts = mem_zalloc(bucket_count * sizeof *starts);
    for (size_t i = 0; i < count; i++) starts[unsorted[i].hash << shard_bits >> shift]++;
    uint32_t total = 0, fullest = 0;
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        uint32_t size = starts[bucket];
        fullest = MAX(fullest, size);
        starts[bucket] = total;
        total += size;
    }
    struct listed_entry *items = mem_alloc(count * sizeof *items);
    for (size_t i = 0; i < count; i++) items[starts[unsorted[i].hash << shard_bits >> shift]++] = unsorted[i];
    if (fullest > CROWDED_BUCKET)
        qsort(items, count, sizeof *items, compare_items);
    else
        insertion_sort(items, count);
    *list = (struct entry_list){items, count, count};
}
