/* One family of one shard of a keyed state: a table in memory over a stack of sorted runs. Private to state/. */
#pragma once

#include "core/base/budget.h"
#include "state/hot_table.h"
#include "state/sorted_run_reader.h"

#define WORTH_TRIMMING_BYTES ((size_t)4 << 20)

enum scan_phase { SCAN_IDLE, SCAN_REQUESTED, SCAN_IN_MEMORY, SCAN_IN_RUNS };

struct shard_scan {
    enum scan_phase phase;
    enum scan_kind kind;
    int64_t bound_us;

    struct entry_list list; /* SCAN_IN_MEMORY */
    size_t position;

    struct sorted_run_reader reader; /* SCAN_IN_RUNS */
    size_t end_run;                  /* The runs before it were there at the start, and must stay as they are. */
    struct buffer borrowed;          /* Entries loaded only for the last call's result; the next call drops them. */
};

/* Of all shards together. A hot key puts all its state in one, so they share by what their directories would take. */
struct state_limits {
    size_t bytes, filter_bytes;
    atomic_size_t directory_demand;
};

struct state_shard {
    struct hot_table table;
    struct sorted_run_context context;
    struct sorted_run **runs; /* Oldest first. */
    size_t run_count;
    int64_t key_count; /* Never too low. */
    int64_t last_id;   /* In FAMILY_KEYS, for all families. */
    struct state_limits *limits;
    size_t directory_demand; /* Its part of the sum in `limits`. */
    int64_t save_bound_us;   /* shard_save drops the entries that expire at or before it. */
    struct shard_scan scan;
    atomic_size_t memory, table_memory; /* For other threads. */
};

static inline bool shard_is_empty(const struct state_shard *shard) { return !shard->table.index && !shard->run_count; }

/* shard.c */
void shard_free(struct state_shard *shard);
void shard_publish_memory(struct state_shard *shard);
/* Does a load, a spill or a save, and tidies up. After a failure the transaction can no longer commit. */
bool shard_work_on(struct state_shard *shard, bool (*work)(struct state_shard *, struct error *), struct error *err);
/* In key order. */
struct entry_list shard_list(struct state_shard *shard, enum scan_kind kind, int64_t bound_us);
int64_t shard_next_expiry_us(const struct state_shard *shard);
void shard_push_run(struct state_shard *shard, struct sorted_run *run);
/* Whether memory holds every key. */
bool shard_is_hot(const struct state_shard *shard);
/* About how much memory shard_load would add. */
size_t shard_cold_bytes(const struct state_shard *shard);
/* In memory or in any one run, whichever is most. */
size_t shard_mean_entry_bytes(const struct state_shard *shard);
bool shard_load(struct state_shard *shard, struct error *err);
struct hot_entry *shard_add_record(struct state_shard *shard, const struct record *record);
/* Decides how much of each run's directories may stay in memory. For whenever the runs or the limit change. */
void shard_budget_directories(struct state_shard *shard);

/* shard_write.c */
/* The first of the runs written since the last save, or run_count. */
size_t shard_first_unsaved_run(const struct state_shard *shard);
/* Writes the changed entries as an unsaved run, and keeps them in memory. */
bool shard_write_changes(struct state_shard *shard, struct error *err);
bool shard_spill(struct state_shard *shard, struct error *err);
bool shard_save(struct state_shard *shard, struct error *err);

/* shard_scan.c */
void shard_end_scan(struct state_shard *shard);
