/*
 * A piece is a stretch of input, a few hundred kilobytes, that one thread carries through every step. Pieces run in
 * parallel and are numbered in source order; where order matters, a piece waits for its turn.
 */
#pragma once

#include "core/base/budget.h"
#include "core/base/error.h"
#include "core/data/batch.h"
#include "core/os/turn.h"
#include "core/os/wait.h"

struct piece;

/* Adds a source's own columns to the rows that a format has decoded. Embed it first. */
struct finisher {
    /* NULL when it has rejected every row. */
    const struct batch *(*finish)(const struct finisher *finisher, struct piece *piece, const struct batch *batch);
};

struct piece {
    struct arena *arena; /* Released when the piece has reached every sink. */
    uint32_t number;     /* From 0, in the order of claiming, for one source in one micro-batch. */
    int64_t clock_us;    /* The micro-batch's clock. */
    bool loads_table;    /* Its rows are a table's. */
    struct error *err;   /* Where a function that takes a piece and returns false says why. */
    /*
     * When pieces hold their share of memory_limit, the arena of any but the oldest waits before it grows. Set this
     * while the thread holds something that an older piece may need, such as a mutex, so that it does not.
     */
    bool holds_lock;
    /* While a source's `read` has set this, piece_emit passes each batch through it. */
    const struct finisher *finisher;
};

/* Waits until `turn` admits `ticket`. False when an earlier piece has failed, so that it never will. */
bool piece_await(struct piece *piece, struct turn *turn, uint32_t ticket);

/* For a long loop: false once the piece is to be given up, because of a stop or a failure. */
bool piece_keep_going(struct piece *piece);

/* Before taking much memory outside the arena: waits until no older piece runs. False as piece_keep_going is. */
bool piece_await_oldest(struct piece *piece);

/* For a source's `read`: hands on decoded rows, which must live in the piece's arena or outlast it. */
bool piece_emit(struct piece *piece, const struct batch *batch);
/*
 * For a source's `read` that can make any number of rows from few bytes. Once much has been allocated since
 * arena_used(piece->arena) was `arena_mark`, it takes all rows so far to the sinks and rewinds the arena to there.
 */
bool piece_reclaim(struct piece *piece, size_t arena_mark);

enum reject_reason {
    REJECT_MALFORMED,
    REJECT_ERROR,
    REJECT_EXPECTATION,
    REJECT_LATE,
    REJECT_AHEAD,
    REJECT_CHANGED,
    REJECT_SINK,
};

/* For a source's `read`: accounts for slot `slot` of `origin`, a record that gives no row. All is copied. */
void piece_reject_record(struct piece *piece, const struct origin *origin, uint32_t slot, enum reject_reason reason,
                         const char *message);
/* For a step or a sink: accounts for a row that goes no further. All is copied. */
void piece_reject_row(struct piece *piece, const struct batch *batch, uint32_t row, enum reject_reason reason,
                      const char *message);
