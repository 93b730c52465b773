/* The `watermark` step watches event time. What follows from that is decided in engine/run/watermarks.c. */
#pragma once

#include "engine/step.h"

struct watermark_options {
    struct snippet column;
    struct snippet delay;
    int64_t idle_after_us, max_ahead_us; /* 0 for off. */
};

/*
 * One reader's view of a watermark. Spark runs some filters before the watermark though they are written after it, so
 * the rows that they remove do not move it. Readers differ in their filters, so each has a tap that holds its own.
 */
struct watermark_tap {
    const struct watermark *watermark;
    const struct op *reader; /* The nearest stateful step or sink downstream. */
    const char *id;          /* In the checkpoint. */
    const struct expr **conditions;
    size_t condition_count;
    _Atomic int64_t batch_max_us; /* The latest time that has passed in this micro-batch, or NO_WATERMARK. */

    int64_t watermark_us; /* The latest time ever, less the delay. */
    int64_t idle_us;      /* How long it has been caught up and without rows. */
    bool moved;           /* In the last micro-batch. */
    bool caught_up;       /* By its sources' last offers. */
};

struct watermark {
    struct op op;
    const char *input_name; /* The source or stream that it is declared on, for messages. */
    size_t column;
    int64_t delay_us, idle_after_us, max_ahead_us;
    struct watermark_tap **taps;
    size_t tap_count;
};

/* The operator as a watermark, or NULL when it is none. */
struct watermark *as_watermark(struct op *op);
