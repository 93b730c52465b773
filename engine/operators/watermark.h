/* What the `watermark` step shares with the planner and with engine/run/watermarks.c. */
#pragma once

#include "engine/step.h"

struct watermark_options {
    struct snippet column;
    struct snippet delay, max_ahead;
    int64_t idle_after_us; /* 0 for off. */
    bool per_partition;
};

/*
 * A hold's wait for the upstream pipelines that write its source. While they are behind, the watermark advances once
 * for each backlog (a round) that they finish.
 */
struct upstream_wait {
    int64_t since_us; /* On the steady clock; 0 while they are not behind. */
    int64_t rounds, pending_us, released_us;
    bool is_explained;
};

/* A source whose unread input a tap waits for; see engine/run/holds.c. */
struct hold {
    struct event_time time;
    struct watermark_tap *tap;
    struct scan *scan;
    const char *source_name; /* Compared by address with the `source` of a batch's origin. */

    bool unread_is_unknown; /* The source's last offer could not say what is unread. */
    bool was_behind;        /* The source had unread input when the hold was last saved. */
    int64_t held_batches, deferred_batches;
    struct upstream_wait upstream;
    bool is_held_long;     /* By rows that wait upstream, as the log has said. */
    int64_t waited_for_us; /* The event time of the source that this one last waited for. */
};

/*
 * One reader's view of a watermark. Spark's optimizer moves some filters before the watermark though they are written
 * after it, so the rows that they remove do not advance it. Readers differ in their filters, so each has a tap with its
 * own `conditions`.
 */
struct watermark_tap {
    struct watermark *watermark;
    const struct op *reader; /* The nearest stateful step or sink downstream. */
    const char *id;          /* In the checkpoint. */
    const struct expr **conditions;
    size_t condition_count;
    struct hold **holds; /* None unless the reader is stateful. */
    size_t hold_count;
    /* The latest time that has passed in this micro-batch, or NO_WATERMARK. A partition of a hold keeps its own. */
    _Atomic int64_t batch_max_us;

    int64_t watermark_us; /* The latest time ever, less the delay. */
    int64_t excused_us;   /* So much of `idle_us` does not count, since rows may be waiting in a pipeline upstream. */
    int64_t idle_us;      /* How long it has been caught up and without rows. */
    bool moved;           /* In the last micro-batch. */
    bool caught_up;       /* Its sources' last offers left nothing unread. */
};

struct watermark {
    struct op op;
    const char *input_name; /* The source or stream that it is declared on, for messages. */
    size_t column;
    int64_t delay_us, idle_after_us, max_ahead_us; /* The last two are 0 for off. */
    bool per_partition;
    bool ignores_future; /* Rows from more than a day after the clock pass, but do not move it. */
    /* Such rows since the driver last reported them. The thread that sees the first fills `first_future`. */
    _Atomic int64_t future_rows;
    char first_future[512];
    struct watermark_tap **taps;
    size_t tap_count;
};

static inline int64_t watermark_behind(int64_t time_us, int64_t delay_us) {
    int64_t behind_us = saturating_add(time_us, -delay_us);
    return behind_us < INT64_MIN + US_PER_MS ? NO_WATERMARK : floor_div(behind_us, US_PER_MS) * US_PER_MS;
}

/* Reads the option `delay`, rounded down to milliseconds. False after a diagnostic. */
bool watermark_delay_read(struct snippet text, int64_t *delay_us, struct diagnostics *diagnostics);
/* The operator as a watermark, or NULL when it is none. */
struct watermark *as_watermark(struct op *op);
