/*
 * Suppresses and counts a pipeline's messages that keep coming. Two are alike when they differ only in numbers and in
 * what follows their first semicolon. Times are on the steady clock.
 */
#pragma once

#include "engine/report.h"

#define REPEAT_KINDS 16

struct repeat {
    uint64_t pattern; /* A hash of what alike messages share; 0 for a free place. */
    enum report_level level;
    int64_t since_us, span_us; /* The count is written when this span is over. */
    int64_t last_us, last_batch;
    int lines, occasions;
    int64_t suppressed;
    char *latest; /* The last message that was suppressed. */
};

struct repeats {
    const char *pipeline;
    uint64_t last_message; /* Its hash. The very same message twice in a row is only counted. */
    struct repeat kinds[REPEAT_KINDS];
};

/* Logs the message, or counts it. `batch` is any number that changes from batch to batch. */
void repeats_add(struct repeats *repeats, enum report_level level, const char *message, int64_t batch);
/* Writes the counts that are due. */
void repeats_tick(struct repeats *repeats);
/* Writes all counts. */
void repeats_flush(struct repeats *repeats);
