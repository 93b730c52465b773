/* The log entry for a micro-batch: a sentence for people, and the fields of Spark's StreamingQueryProgress. */
#pragma once

#include "engine/report.h"

/* One for each start of a pipeline. */
struct progress_log {
    const char *pipeline;
    char run_id[37];
    int64_t previous_clock_us; /* 0 before the first batch. */
};

struct progress_log progress_log_start(const char *pipeline);
void progress_log_write(struct progress_log *log, const struct progress *progress);
