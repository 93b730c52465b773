/* One round of a merge, at most one change for each key, against some files: finding the rows, and writing anew. */
#pragma once

#include "connectors/common/lake/row_removal.h"
#include "connectors/common/merge/merge.h"
#include "connectors/common/staging/row_buckets.h"

/* The table as all rounds see it. */
struct merge_table {
    const struct connector_context *context;
    struct lake_edit *edit;
    struct lake_reading keys_only; /* It reads the sequence too. */
    struct merge_shape shape;      /* With the table's columns. */
};

/* A file that may hold keys of the round. */
struct merge_file {
    struct losing_file base;
    bool has_keys;
    struct buffer hits; /* Of `struct merge_hit`, in row order: the rows that are replaced or deleted. */
    size_t hits_done;
};

struct merge_counts {
    _Atomic int64_t inserted, updated, deleted;
};

/* `changes` are the round's, conformed to the table. Sets the files' `has_keys` and `hits`, which the caller frees. */
bool merge_round_apply(const struct merge_table *table, const struct merge_round *round, const struct batch *changes,
                       struct merge_file *files, size_t file_count, struct merge_counts *counts, struct error *err);

/*
 * For a round of a split: the table's rows with its keys are in its bucket of `moved`. Those that stay are written too.
 * New rows go to `inserts`, in place of writers.data.
 */
bool merge_round_apply_to_moved(const struct merge_table *table, const struct merge_round *round,
                                const struct batch *changes, const struct row_buckets *moved,
                                struct edit_writers writers, struct lake_writer *inserts, struct merge_counts *counts,
                                struct error *err);
