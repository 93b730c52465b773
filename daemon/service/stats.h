/* A pipeline's counters since the daemon started. Its threads write them and the main thread reads them. */
#pragma once

#include "core/base/arena.h"
#include "engine/report.h"

#define HISTORY_SECONDS 60

struct stats_snapshot {
    int64_t batches, retries;
    struct progress total; /* As in struct progress_total. Its batch_id is -1 before the first batch. */
    int64_t rows_by_second[HISTORY_SECONDS]; /* Rows read in each second, oldest first. */
    double rows_per_second;                  /* Over those seconds. */
    double share_read;                       /* Of the input, from 0 to 1; only under available_now. */
    enum run_phase phase;
    int64_t phase_us;    /* How long it has been in that phase. */
    const char *warning; /* The last warning since a batch ended, or NULL. */
};

struct stats;

struct stats *stats_new(void);
void stats_free(struct stats *stats);

/* `is_new` is false for the last batch of an earlier run, which comes without rows when the pipeline has opened. */
void stats_progress(struct stats *stats, const struct progress *progress, bool is_new);
void stats_phase(struct stats *stats, enum run_phase phase);
void stats_advance(struct stats *stats, double share);
void stats_warning(struct stats *stats, const char *message, bool is_retry);

/* A copy that lives in `arena`. */
struct stats_snapshot stats_read(struct stats *stats, struct arena *arena);
