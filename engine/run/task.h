/* What the engine knows of a piece beyond what operators see. */
#pragma once

#include "engine/run/run.h"

struct deferred {
    void **items;
    size_t count;
};

/* Rejected rows that wait for a rejects operator to make a batch of them. */
struct rejected_rows {
    struct rejected_row *items;
    size_t count;
};

struct task {
    struct piece piece;
    struct run *run;
    struct flow *flow;
    struct error err;
    bool failed;               /* Set by a call that cannot return failure. `err` says why. */
    bool input_failed;         /* `err` is from the source's own `claim` or `read`. */
    const struct op *current;  /* The operator that is running, to which rejects are charged. */
    struct deferred *deferred; /* By operator index. */

    struct arena *reject_arena;       /* Separate, because operators rewind the piece's own arena. */
    struct rejected_rows rejected[2]; /* For the pipeline's `rejects`, and its `leftover_rejects`. */
    int64_t reject_counts[REJECT_REASONS];
    struct op *parked_at; /* The operator whose turn a parked piece waits for. */
    struct task *next;    /* Among the spare tasks, or the parked ones. */
    TAILQ_ENTRY(task) link;
};

/* tasks.c. task_take gives NULL while the running pieces hold their share of memory; tasks_await_end waits a little. */
struct task *task_take(struct run *run);
void tasks_await_end(struct run *run);
void task_put(struct task *task);

static inline struct task *task_of(struct piece *piece) { return (struct task *)piece; }

/* For a piece that a source is reading. */
struct scan *task_scan(const struct task *task);

/* A row that a sink refused when an earlier batch was published. Its texts last as long as the piece. */
struct refused_row {
    int64_t batch_id;
    const char *sink, *message;
    const struct origin *origin; /* Slot 0, or NULL. */
    struct str json;
};

bool rejects_add_refused(struct piece *piece, const struct refused_row *refused);
