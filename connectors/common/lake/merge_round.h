/* One round of a merge, at most one change for each key, against some files: finding the rows, and writing anew. */
#pragma once

#include "connectors/common/lake/rewrite.h"
#include "connectors/common/merge/merge.h"
#include "connectors/common/staging/row_buckets.h"

/* The table as all rounds see it. */
struct merge_table {
    const struct connector_context *context;
    struct lake_reading whole, keys_only; /* `keys_only` reads the sequence too. */
    const struct lake_layout *layout;
    const struct lake_layout *feed_layout; /* NULL without a change feed. */
    struct merge_shape shape;              /* With the table's columns. */
};

/* A file that may hold keys of the round. */
struct merge_file {
    struct lake_file file; /* First, so that a bin's pointer to it can be cast back. */
    bool has_keys;
    /* Of `struct merge_hit`, in row order: the rows that are replaced or deleted. With any, the file is rewritten. */
    struct buffer hits;
};

struct merge_counts {
    _Atomic int64_t inserted, updated, deleted;
};

/*
 * `changes` are the round's, conformed to the table. Sets the files' `has_keys` and `hits`, which the caller frees.
 * `out` gets the new files, also after a failure.
 */
bool merge_round_apply(const struct merge_table *table, const struct merge_round *round, const struct batch *changes,
                       struct merge_file *files, size_t file_count, struct merge_counts *counts, struct lake_files *out,
                       struct error *err);

/* The files in bins, for the tasks that rewrite them. */
struct lake_bins merge_bins_of(const struct merge_table *table, const struct lake_file *const *files, size_t count,
                               struct arena *arena);

struct merge_writers {
    struct lake_writer *data, *feed; /* The second may be NULL. */
};

/* A commit that removes no file needs none for the feed, since readers then take the added rows as inserts. */
struct merge_writers merge_writers_new(const struct merge_table *table, struct room room, bool removes_files);
bool merge_writers_finish(const struct merge_table *table, struct merge_writers writers, struct lake_files *out,
                          struct error *err);
void merge_writers_free(struct merge_writers *writers);

/*
 * For a round of a split: the table's rows with its keys are in its bucket of `moved`. Those that stay are written too.
 * New rows go to `inserts`, in place of writers.data.
 */
bool merge_round_apply_to_moved(const struct merge_table *table, const struct merge_round *round,
                                const struct batch *changes, const struct row_buckets *moved,
                                struct merge_writers writers, struct lake_writer *inserts, struct merge_counts *counts,
                                struct error *err);
