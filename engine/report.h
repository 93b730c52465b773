/* How a pipeline tells the daemon what happens. The engine and the connectors never write a log themselves. */
#pragma once

#include "core/base/error.h"

enum report_level { REPORT_DEBUG, REPORT_INFO, REPORT_WARNING, REPORT_ERROR };

struct source_progress {
    const char *name;
    int64_t rows;
    int64_t lag;          /* What was waiting beyond this batch when it was planned. */
    const char *lag_unit; /* "files", "offsets", "rows" */
};

struct state_progress {
    const char *id;
    const char *kind; /* "aggregate", "deduplicate", "join" */
    int64_t keys, bytes, rows_late;
};

/* One committed and published micro-batch. */
struct progress {
    int64_t batch_id;
    int64_t clock_us, duration_us;
    int64_t rows_in, rows_out;
    int64_t rows_rejected; /* For every reason but lateness. */
    int64_t rows_late;
    bool has_watermark, has_state; /* Whether the pipeline has any such step. */
    int64_t watermark_us;          /* The lowest that this batch used; INT64_MIN before there is one. */
    int64_t state_keys, state_bytes;
    size_t source_count;
    const struct source_progress *sources;
    size_t state_count;
    const struct state_progress *states;
};

enum run_phase {
    PHASE_FLOWING,     /* Reading, or waiting for input. */
    PHASE_UNREACHABLE, /* A source cannot tell what is there, or can read nothing. */
    PHASE_PUBLISHING,  /* A committed batch is being handed to the sinks. */
};

/* Embed it first in the receiver's own struct. Any thread may call `message`; it may hold users' data, unescaped. */
struct reporter {
    void (*message)(struct reporter *reporter, enum report_level level, const char *message);
    void (*progress)(struct reporter *reporter, const struct progress *progress);

    /* The rest are optional. */
    /* The checkpoint has taken the file, and all connectors are open. `last` has no counts of rows, and no lag. */
    void (*opened)(struct reporter *reporter, const char *checkpoint_id, const struct progress *last);
    void (*phase)(struct reporter *reporter, enum run_phase phase);
    /* Under `available_now`, from any thread: about what share of the input has been read, from 0 to 1. */
    void (*advance)(struct reporter *reporter, double share);
};

PRINTF_LIKE(3) void report(struct reporter *reporter, enum report_level level, const char *format, ...);
