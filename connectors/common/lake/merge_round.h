/* One round of a merge, at most one change for each key, against some files: finding the rows, and writing anew. */
#pragma once

#include "connectors/common/lake/net_changes.h"
#include "connectors/common/lake/row_removal.h"
#include "connectors/common/lake/row_rules.h"
#include "connectors/common/merge/merge.h"
#include "connectors/common/staging/row_buckets.h"

struct merge_counts {
    _Atomic int64_t inserted, updated, deleted;
};

/* What a merge's finished rows are held to. */
struct merge_rules {
    const struct row_rules *rules; /* Bound to the changes' columns. NULL when there is nothing to do. */
    _Atomic int64_t *next_identity;
    int64_t clock_us;
};

/* The table as all rounds see it. */
struct merge_table {
    const struct connector_context *context;
    struct lake_edit *edit;
    struct merge_counts *counts;
    struct merge_rules rules;
    struct lake_reading keys_only; /* It reads the sequence too. */
    struct merge_shape shape;      /* With the table's columns. */

    /* Of a round and those that follow its refusals. */
    size_t round_count;
    bool has_partial_changes;
    struct net_changes net;
    bool has_carried_new_rows; /* In any round of a split. */
};

/* For each of `rows` of a batch of the table, by slot. */
const struct str *merge_keys_of(const struct merge_table *table, const struct batch *batch, struct selection rows,
                                struct arena *arena);

/* A file that may hold keys of the round. */
struct merge_file {
    struct losing_file base;
    bool has_keys;
    struct buffer hits; /* Of `struct merge_hit`, in row order: the rows that are replaced or deleted. */
    size_t hits_done;
};

/* Sets the files' `has_keys` and `hits`, which the caller frees. */
bool merge_round_apply(struct merge_table *table, const struct merge_round *round, struct merge_file *files,
                       size_t file_count, struct error *err);

/*
 * For a round of a split: the table's rows with its keys are in its bucket of `moved`. Those that stay are written too,
 * or go to `carried` if a later round may need them. New rows go to `inserts`, in place of writers.data.
 */
bool merge_round_apply_to_moved(struct merge_table *table, const struct merge_round *round,
                                const struct row_buckets *moved, const struct row_buckets *carried,
                                struct edit_writers writers, struct lake_writer *inserts, struct error *err);

/* After a round and those that follow its refusals: writes what they have held back from the change feed. */
bool merge_rounds_end(struct merge_table *table, struct edit_writers writers, struct error *err);
