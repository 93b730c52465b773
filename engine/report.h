/* How a pipeline tells the daemon what happens. The engine and the connectors never write a log themselves. */
#pragma once

#include "core/base/error.h"

enum report_level { REPORT_DEBUG, REPORT_INFO, REPORT_WARNING, REPORT_ERROR };

struct plan;
struct arena;
struct budget;

enum plan_kind { PLAN_SOURCE, PLAN_TABLE, PLAN_STREAM, PLAN_STEP, PLAN_SINK };
extern const char *const plan_kind_names[];

struct partition_lag {
    const char *topic;
    int32_t partition;
    int64_t lag;
};

/* A source, table, step or sink of the bound plan, with its counters. engine/description.h has the rest. */
struct plan_node {
    enum plan_kind kind;
    const char *name, *id; /* A step's name is its id. */
    const char *type;      /* Static text: "kafka", "aggregate". */
    const char *lag_unit;  /* Static text: "files", "offsets", "rows". */
    bool is_stateful;

    int64_t rows; /* That a source has read, a step has passed on, or a sink has taken. */
    int64_t rows_late, state_keys, state_bytes;
    int64_t lag; /* A source's input that was waiting beyond the batch. It is -1 before a batch, and for other nodes. */
    struct partition_lag *partitions;
    size_t partition_count;

    const struct plan_details *details; /* Only in the result of pipeline_describe. */
};

/* The nodes in plan order, and their number. On the driver's thread they have the running batch's counters. */
size_t plan_nodes(const struct plan *plan, struct arena *arena, struct plan_node **nodes);

/* What a pipeline's budget says, in bytes. The peak is since its file was loaded. */
struct memory_use {
    int64_t limit, used, peak;
};
struct memory_use memory_use_of(const struct budget *budget);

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
    struct memory_use memory;
    struct plan_node *nodes;
    size_t node_count;
};

enum run_phase {
    PHASE_FLOWING,     /* Reading, or waiting for input. */
    PHASE_UNREACHABLE, /* A source cannot tell what is there, or can read nothing. */
    PHASE_PUBLISHING,  /* A committed batch is being handed to the sinks. */
};

/* The batch that is under way. The engine writes it, and any thread may read it. */
struct batch_activity {
    _Atomic int64_t started_us; /* On the steady clock. It is 0 between batches, and while one waits for input. */
    _Atomic int64_t rows_read;  /* From sources and tables. */
    _Atomic int64_t due_us;     /* While the default trigger makes a batch wait: when it will start. Otherwise 0. */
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

    struct batch_activity activity;
};

PRINTF_LIKE(3) void report(struct reporter *reporter, enum report_level level, const char *format, ...);
