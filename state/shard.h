/* One shard of a keyed state: a table in memory over a stack of sorted runs. Private to state/. */
#pragma once

#include "state/hot_table.h"
#include "state/sorted_run_reader.h"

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

struct state_shard {
    struct hot_table table;
    struct sorted_run_context context;
    struct sorted_run **runs; /* Oldest first. */
    size_t run_count;
    int64_t key_count; /* Never too low. */
    size_t memory_limit;
    int64_t save_bound_us; /* shard_save drops the entries that expire at or before it. */
    struct shard_scan scan;
    atomic_size_t memory; /* For other threads. */
};

/* shard.c */
void shard_free(struct state_shard *shard);
void shard_publish_memory(struct state_shard *shard);
void shard_push_run(struct state_shard *shard, struct sorted_run *run);
/* Whether memory holds every key. */
bool shard_is_hot(const struct state_shard *shard);
/* About how much memory shard_load would add. */
size_t shard_cold_bytes(const struct state_shard *shard);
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
