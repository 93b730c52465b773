/* A pipeline's figures since the daemon started. Its threads write them and the main thread reads them. */
#pragma once

#include "core/base/arena.h"
#include "engine/report.h"

#define HISTORY_SECONDS 60

struct figures {
    int64_t batches, busy_us, rows_in, rows_out, rows_rejected, rows_late, retries;
    struct progress last;                    /* Its batch_id is -1 before the first. */
    int64_t rows_by_second[HISTORY_SECONDS]; /* Read, oldest first. */
    double rows_per_second;                  /* Over those seconds. */
    double share_read;                       /* Under available_now. */
    enum run_phase phase;
    int64_t phase_us;    /* How long it has been in that phase. */
    const char *trouble; /* The last warning since it made progress, or NULL. */
};

struct vitals;

struct vitals *vitals_new(void);
void vitals_free(struct vitals *vitals);

void vitals_opened(struct vitals *vitals, const struct progress *last);
void vitals_progress(struct vitals *vitals, const struct progress *progress);
void vitals_phase(struct vitals *vitals, enum run_phase phase);
void vitals_advance(struct vitals *vitals, double share);
void vitals_trouble(struct vitals *vitals, const char *message);
void vitals_retry(struct vitals *vitals);

/* A copy that lives in `arena`. */
struct figures vitals_read(struct vitals *vitals, struct arena *arena);
