/* What the steps of a merge round share: the rows that its changes give, and the changes that the table refuses. */
#pragma once

#include "connectors/common/lake/merge_round.h"

/* A row of the table that a change replaces or deletes. For an insert, `row` means nothing. */
struct merge_hit {
    int64_t row;
    uint32_t change;
    struct merge_values values;
};

static inline size_t merge_hit_count(const struct buffer *hits) { return hits->length / sizeof(struct merge_hit); }
static inline struct merge_hit *merge_hits(const struct buffer *hits) { return (struct merge_hit *)hits->data; }

struct round_job {
    struct merge_table *table;
    const struct merge_round *round;
    const struct batch *changes; /* Conformed to the table. */
    struct arena *arena;
    atomic_bool *matched;  /* For each change: a row has its key, or a newer change has deleted that. */
    const char **refusals; /* Likewise: NULL, or why the table does not take it. */
    bool has_refusal;
    pthread_mutex_t refusing; /* For those two, and the arena, while tasks run. */

    int64_t least_key, greatest_key; /* Of the first key column, if that has LAYOUT_I64. */
    bool is_interim;                 /* A later round may change the same keys again. */
    /* In a split: where rows wait that a later round may need. */
    const struct row_buckets *carried;
};

/* It counts the round in `table`. */
struct round_job round_job_start(struct merge_table *table, const struct merge_round *round, struct arena *arena);

/* Any thread. It copies the message, and keeps a change's first. */
void round_job_refuse(struct round_job *job, uint32_t change, const char *message);
/* On the round's own thread, once. */
bool round_job_report_refusals(const struct round_job *job, struct error *err);

/*
 * The rows that some changes give, a slot for each. Where they replace `old_rows` of `old`, columns that they lack keep
 * their values; `old` may be NULL. A row that the table's rules refuse is not selected, and its change is refused.
 */
struct batch *round_job_rows(struct round_job *job, enum row_kind kind, const struct merge_hit *hits, uint32_t count,
                             const struct batch *old, const uint32_t *old_rows, struct arena *arena);
