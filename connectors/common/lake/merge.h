/*
 * Merges a batch's changes into one version of a table. Changes that fit in memory are one *merge round*. It picks the
 * files that may hold its keys (key_ranges.c), finds the rows in them (merge_round.c), and replaces those that change
 * (row_removal.c). A larger batch goes through split_merge.c. The caller commits the result.
 */
#pragma once

#include "connectors/common/lake/merge_round.h"
#include "core/base/name_index.h"

struct lake_merge {
    struct lake_files removed, added, written; /* As in a lake_edit. */
    struct merge_counts counts;

    /* The rest is private. */
    struct arena *arena;
    struct lake_edit edit;
    struct merge_table table;
    struct name_index with_hits, with_keys; /* Files, by their storage names. The second hold keys of the batch. */
    struct buffer key_hashes;               /* Of uint64_t, unless the batch is split. */
    bool is_sorted;
    const struct merge_split *split; /* Or NULL. */
};

/*
 * Writes the new files, and with `has_feed` those of the change feed. The table's schema must outlive the result.
 * `changes` needs only its batch and its zone, and `rules` last for the call. NULL on failure, and the new files are
 * then deleted.
 */
struct lake_merge *lake_merge_run(const struct lake_reading *table, int64_t version, bool has_feed,
                                  struct merge_rules rules, struct merge_reading changes, struct error *err);
/* With `discard` it deletes the new files, which no commit may name. */
void lake_merge_free(struct lake_merge *merge, bool discard);

/* After a lost race: whether the result is void because another writer has removed this file, or has added it. */
bool lake_merge_conflicts_with_removal(const struct lake_merge *merge, const struct lake_file *file);
bool lake_merge_conflicts_with_addition(struct lake_merge *merge, const struct lake_file *file);
