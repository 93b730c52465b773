/* Ties the evaluation of expressions to the piece that it is for. */
#include "engine/run/task.h"

/* An evaluation cannot return failure. With `failed` set, the piece rejects and emits nothing more, and never commits.
 */
static bool keep_going(void *piece) {
    if (!piece_keep_going(piece)) task_of(piece)->failed = true;
    return !task_of(piece)->failed;
}

struct eval op_eval(const struct piece *piece, const struct batch *batch) {
    return (struct eval){.arena = piece->arena,
                         .batch = batch,
                         .clock_us = piece->clock_us,
                         .stopping = run_cancelled(((const struct task *)piece)->run),
                         .keep_going = keep_going,
                         .context = (void *)piece,
                         .arena_mark = arena_used(piece->arena)};
}
