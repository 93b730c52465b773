/*
 * An operator: one node of the plan. Steps bind to operators, and pieces are pushed through them. engine/README.md
 * gives the order of calls. An operator's instance embeds `struct op` first, and lives in the pipeline's arena.
 */
#pragma once

#include "engine/connector.h"
#include "engine/expr/expr.h"
#include "state/keyed.h"

#define NO_WATERMARK INT64_MIN
/* The watermark of the last batch under --flush: beyond every expiry but EXPIRES_NEVER. */
#define FINAL_WATERMARK (INT64_MAX - 1)

/* How many shards `emit` is called for in an operator without state. */
#define EMIT_SHARDS 16

enum window_kind { WINDOW_NONE, WINDOW_FIXED, WINDOW_SESSION };

/* What the plan knows of a column besides its name and type. A step that passes the column on unchanged keeps it. */
struct column_trait {
    const char *qualifier;   /* The stream name that may precede it in an expression, or NULL. */
    bool event_time;         /* A watermark governs it: a TIMESTAMP, or a window, whose `end` then counts. */
    int64_t delay_us;        /* That watermark's delay. */
    bool hidden;             /* Like `_metadata`: `*` and sinks leave it out unless it is named. */
    bool needs_qualifier;    /* A key that `using` merged away: hidden, and named only as `stream.column`. */
    enum window_kind window; /* It is a struct<start, end> made by window() or session_window(). */
};

/* What an edge does with rows that still have their origin. Only `weir replay` closes a gate; see run/route.h. */
enum gate { GATE_OPEN, GATE_CLOSED, GATE_COUNTS };

struct op_edge {
    struct op *op;
    size_t input; /* Which of that operator's inputs. */
    enum gate gate;
    const struct edge_guard *guard; /* Or NULL; see engine/guard.h. */
};

/* An expression over the columns of one input. */
struct op_read {
    size_t input;
    const struct expr *expr;
    bool is_key; /* It is a grouping, deduplication or join key, so every field of its value matters. */
};

/* What an operator may use from `open` until `close`. */
struct op_context {
    struct kv kv;   /* Its own space in the checkpoint, for a stateful operator. */
    bool read_only; /* It is opened for `weir inspect`, and has no reporter. */
    struct reporter *reporter;
    const struct cancel *stopping; /* A call that blocks must check this at least once a second. */
};

/* What changes in an operator while its pipeline runs. Each run starts with a zeroed one. */
struct op_run {
    bool opened;
    struct op_context context;
    struct arena *arena; /* For an operator that makes one in `open`, and has op_free_arena as its `close`. */
    bool has_new_types;  /* Its stored definition has `void` for a column that has a type by now. */
    struct keyed_state *state;
    struct kv records; /* What the engine keeps about a source, a sink or a stateful step. */
    int64_t batch_id;
    _Atomic int64_t rows;          /* Read, passed on or taken by a sink in this micro-batch. */
    _Atomic int64_t rows_late;     /* Dropped as late in this micro-batch. */
    _Atomic int64_t rows_to_admit; /* How many more rows an edge with GATE_COUNTS lets in. */
    int64_t late_us;               /* A row at or before this time is late. NO_WATERMARK when none is. */
    int64_t evict_us;       /* State at or before this time is complete, and is dropped when the batch commits. */
    int64_t clock_us;       /* The micro-batch's, once it has no more input. */
    int64_t fired_clock_us; /* Timers at or before this have fired, and are dropped when the batch commits. */
    /* While there is room to fire only one shard at a time: that shard. Otherwise -1. */
    atomic_int lone_shard;
    unsigned shard_count;                 /* Of its state, or else EMIT_SHARDS. */
    struct turn turns[MOST_STATE_SHARDS]; /* One for each shard. A turn admits pieces in source order. */
};

struct op {
    /* Set at bind time. */
    const struct op_type *type;
    const char *id; /* Names it in rejects, messages and the checkpoint. */
    struct pos pos;
    size_t input_count;
    struct op **inputs;
    const struct type *schema;
    struct column_trait *traits;
    /* The expressions that it evaluates even if none of its columns is needed: conditions, keys and arguments. */
    struct op_read *reads;
    size_t read_count;
    const char **expressions; /* What the user wrote for it, as SQL, for the plan's description. */
    size_t expression_count;
    bool is_table;            /* Its rows come from tables alone. */
    bool has_inferred_schema; /* Some of its rows come from a source that infers its schema. */
    bool after_aggregate;     /* An aggregate lies upstream. */
    bool follows_any_mode;    /* Though stateful, Spark lets it follow an aggregate outside append mode. */

    /* Set by the plan before `check`. */
    size_t index; /* Inputs come before their readers. */
    size_t output_count;
    struct op_edge *outputs;
    bool after_watermark;  /* A watermark lies upstream. */
    bool after_rejects;    /* It is downstream of `rejects`, so the rows that it rejects cannot go there again. */
    enum output_mode mode; /* Of the sinks that it feeds; a stateless operator may feed several. */
    bool *needed;          /* For each column, whether anything downstream reads it. Complete when `prune` is called. */

    struct op_run *run; /* NULL unless the pipeline is running. */
};

/* Only `push` is required. */
struct op_type {
    const char *name;
    /* Set, by KEYED_OP, if it is stateful. It then gets `state`, watermarks and an entry in the checkpoint. */
    const struct keyed_type *keyed;
    bool aggregate; /* For Spark's rules on what may follow what in each output mode. */

    /* Refuses what Spark refuses, now that `mode` and the whole plan are known, and warns of unbounded state. */
    void (*check)(struct op *op, struct diagnostics *diagnostics);
    /*
     * Column pruning: marks in inputs[i]->needed the columns from which its own `needed` columns are computed. The plan
     * marks those of `reads`.
     */
    void (*prune)(struct op *op, struct arena *arena);
    /* Stateless: output `column` as an expression over the columns of `input`, or NULL when it is not one. */
    const struct expr *(*trace)(const struct op *op, size_t input, size_t column, struct arena *arena);
    /* Stateful: what its stored state means, in words that a user can read. An edit that changes them is refused. */
    const char *(*definition)(const struct op *op, struct arena *arena);
    /* Stateful, for the plan's description: the same with expressions as SQL, if `definition` has any. */
    const char *(*summary)(const struct op *op, struct arena *arena);
    /* Stateful, for the plan's description: how long it keeps an entry. */
    const char *(*retention)(const struct op *op, struct arena *arena);
    /* Stateful: whether a watermark that has moved calls for a batch even without data. */
    bool (*wants_no_data_batch)(const struct op *op);
    /* Stateful: the watermark that the next step sees, when it is not the one that this step sees. */
    int64_t (*output_watermark)(const struct op *op, int64_t watermark_us);

    bool (*open)(struct op *op, const struct op_context *context, struct error *err);
    void (*close)(struct op *op); /* Also after a failed `open`. */

    /* Any thread, in parallel. The batch is never empty, and lasts until `drain` has returned. */
    bool (*push)(struct op *op, struct piece *piece, size_t input, const struct batch *batch);
    /*
     * Does the work that `push` queued with op_defer, in piece order. For every piece that could have reached the
     * operator it is called once with `last`, and perhaps earlier without, to free memory. Only the last call may pass
     * a turn on to the next piece.
     */
    bool (*drain)(struct op *op, struct piece *piece, bool last);
    /* Driver thread: the micro-batch has no more input for it. Sets `*emits` to have `emit` called. */
    bool (*finish)(struct op *op, bool *emits, struct error *err);
    /* Emits a few thousand rows of one shard. All shards are called in parallel, in rounds, while any sets `*more`. */
    bool (*emit)(struct op *op, struct piece *piece, unsigned shard, bool *more);
    /* Driver thread: the last round of `emit` has reached the sinks. */
    void (*emitted)(struct op *op);
};

/* Its schema without the hidden columns. */
const struct type *op_visible_columns(const struct op *op, struct arena *arena);

/* `prune` and `trace` for an operator whose first columns are those of its inputs. */
void op_prune_passing(struct op *op, struct arena *arena);
const struct expr *op_trace_passing(const struct op *op, size_t input, size_t column, struct arena *arena);
/* `close` for an operator that holds only `run->arena`. */
void op_free_arena(struct op *op);
/* `push` for an operator that changes nothing. */
bool op_push_passing(struct op *op, struct piece *piece, size_t input, const struct batch *batch);

/*
 * Call it at the start of a last `drain`, to avoid blocking until the piece has its first turn. If it returns true,
 * `drain` must return true at once: the thread takes up other work, and `drain` is called again when the turn has come.
 */
bool op_park_if_early(struct op *op, struct piece *piece);
/* `drain` for an operator that takes its deferred items one at a time, in piece order. */
bool drain_in_order(struct op *op, struct piece *piece, bool last,
                    bool (*apply)(struct op *op, struct piece *piece, void *item));

/* Hands rows to every reader. An empty batch goes nowhere. */
bool op_emit(struct op *op, struct piece *piece, const struct batch *batch);

/*
 * For an operator that can make any number of rows from few. Note arena_used(piece->arena) before the loop and call
 * this after each op_emit: when much has been allocated since, it drains what is downstream and rewinds the arena.
 */
bool op_reclaim(struct op *op, struct piece *piece, size_t arena_mark);

/* Queues `item`, which lives in the piece's arena, for `drain`. */
void op_defer(struct op *op, struct piece *piece, void *item);
/* Takes the queue, oldest first. */
void **op_take_deferred(struct op *op, struct piece *piece, size_t *count);

/* A batch with no slots but `rows`, since a step takes memory for every slot. */
const struct batch *batch_of_rows(struct arena *arena, const struct batch *batch, struct selection rows);

/* Starts evaluating expressions over `batch`. */
struct eval op_eval(const struct piece *piece, const struct batch *batch);
/*
 * The same for a `push` that can take fewer rows at a time, as one should whose results may be large. `must_split` is
 * set when the rows build too much together. `push` must then do nothing more with them, and return op_push_halves,
 * which pushes each half of the batch's rows again.
 */
static inline struct eval op_eval_splittable(const struct piece *piece, const struct batch *batch) {
    struct eval eval = op_eval(piece, batch);
    eval.can_split = true;
    return eval;
}
bool op_push_halves(struct op *op, struct piece *piece, size_t input, const struct eval *eval);
/* Rejects those of `rows` that failed in `eval`, and returns the others. */
struct selection op_reject_failures(struct piece *piece, const struct eval *eval, struct selection rows);
/* Rejects one row as late: `time_us` is the time by which it was judged, and `what` names that ("its window's end"). */
void op_reject_late(const struct op *op, struct piece *piece, const struct batch *batch, uint32_t row, const char *what,
                    int64_t time_us);

/* Rejects those of `rows` whose time is late, and returns the others. A null time is never late. */
struct selection op_reject_late_times(const struct op *op, struct piece *piece, const struct batch *batch,
                                      struct selection rows, const struct column *times, const char *what);
/* The same for the event time in column `time_column` of the batch, or -1 if it has none. */
struct selection op_reject_late_rows(const struct op *op, struct piece *piece, const struct batch *batch,
                                     int time_column);

/* Where a row came from, for messages: "in/a.json line 3", or the row itself after a stateful step. */
const char *row_place(struct arena *arena, const struct batch *batch, uint32_t row);

/* For messages: printf("%s", instant_text(time_us).text). */
struct instant_text {
    char text[72];
};
struct instant_text instant_text(int64_t time_us);

/* The times of an event-time column: the column itself, or a window's `end`. */
static inline const struct column *event_times(const struct column *column) {
    return column->type->id == TYPE_STRUCT ? &column->children[1] : column;
}
