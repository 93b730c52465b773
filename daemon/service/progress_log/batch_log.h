/*
 * The log entry for a micro-batch, or for several that came in quick succession: a sentence for people, and the fields
 * of Spark's StreamingQueryProgress.
 */
#pragma once

#include "core/text/hex.h"
#include "daemon/service/progress.h"

struct batch_log {
    const char *pipeline;
    bool coalesces;
    char id[UUID_TEXT_LENGTH + 1], run_id[UUID_TEXT_LENGTH + 1];
    int64_t previous_clock_us; /* Of the last batch that was logged; 0 before the first. */
    int64_t spent_until_us; /* On the steady clock. Each entry moves it on; batches are held while it is far ahead. */

    struct progress_total held; /* The batches that wait for their entry. */
    int64_t held_count;
};

/* For each start of the pipeline, with its checkpoint's id. Nothing may be held. */
void batch_log_open(struct batch_log *log, const char *hex_id);
void batch_log_add(struct batch_log *log, const struct progress *progress);
/* Writes what is held if it is time to. */
void batch_log_tick(struct batch_log *log);
void batch_log_flush(struct batch_log *log);
