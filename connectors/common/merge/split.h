/*
 * A batch that is too large for one round, sorted into *buckets* that each fit one. All changes of a key are in the
 * same bucket, so a target that has to take each key once can. Buckets are ranges of keys, in rising order, which keeps
 * the statistics of the files that are written from them narrow.
 */
#pragma once

#include "connectors/common/merge/merge.h"
#include "connectors/common/staging/row_buckets.h"

struct merge_split {
    size_t count;
    struct row_buckets changes; /* Spooled rows, by their numbers in the batch. Its overflow has room for others too. */
    size_t key_count;
    const size_t *key;      /* Places among the spooled columns. */
    struct column **bounds; /* For each key column: slot 0 is the least value of the batch, and slot 1 the greatest. */

    /* The rest is private. */
    const struct key_order *starts; /* Of the buckets after the first. */
};

/* It lives in `arena`, which must not be reset. NULL on failure. */
struct merge_split *merge_split_new(const struct merge_reading *reading, struct arena *arena, struct error *err);
/* More buckets for rows of `schema`, in `arena`. Clear them before that goes, unless it is the split's own. */
struct row_buckets merge_split_more(const struct merge_split *split, const struct type *schema, struct arena *arena);
/* Any thread: the bucket of each of `rows`, in their order. `encoded` has each slot of the key's columns by CODEC_KEY.
 */
uint32_t *merge_split_find(const struct merge_split *split, struct arena *arena, struct column *const *key,
                           struct selection rows, const struct str *encoded);
