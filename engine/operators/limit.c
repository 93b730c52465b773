/*
 * A query's LIMIT. In complete mode it passes the first rows of each batch's result, and keeps no state. In append mode
 * it passes the first rows of the whole stream, and its state is their count.
 */
#include "engine/keyed_op.h"
#include "engine/operators/clauses.h"
#include "engine/operators/sort.h"

struct limit {
    struct op op;
    int64_t most;
    int64_t taken; /* Of this micro-batch's complete result. */
};

static bool limit_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    op_defer(op, piece, batch_narrow(piece->arena, batch, batch->selection));
    return true;
}

static void keep_first_rows(const struct op *op, struct batch *batch, int64_t *taken) {
    int64_t left = MAX(((const struct limit *)op)->most - *taken, 0);
    batch->selection.count = (uint32_t)MIN(batch->selection.count, left);
    *taken += batch->selection.count;
}

static bool take_rows(struct op *op, struct piece *piece, void *item) {
    keep_first_rows(op, item, &((struct limit *)op)->taken);
    return op_emit(op, piece, item);
}

static bool limit_drain(struct op *op, struct piece *piece, bool last) {
    return drain_in_order(op, piece, last, take_rows);
}

static void start_afresh(struct op *op) { ((struct limit *)op)->taken = 0; }

static bool limit_finish(struct op *op, bool *emits, struct error *err) {
    (void)err;
    *emits = false;
    start_afresh(op);
    return true;
}

static const struct op_type result_limit_type = {
    .name = "limit",
    .prune = op_prune_passing,
    .close = start_afresh,
    .push = limit_push,
    .drain = limit_drain,
    .finish = limit_finish,
};

/* The output mode is not known at bind time, so this is where the operator becomes the stateless kind. */
static void limit_check(struct op *op, struct diagnostics *diagnostics) {
    if (op->mode == MODE_UPDATE)
        diagnose(diagnostics, op->pos,
                 "LIMIT does not work in update mode, where a row may come again; use complete mode for the top rows "
                 "of an aggregate, or append mode for the first rows of a stream");
    if (op->mode == MODE_COMPLETE && op->after_aggregate) op->type = &result_limit_type;
}

static const char *limit_definition(const struct op *op, struct arena *arena) {
    (void)op, (void)arena;
    return "a count of the rows that LIMIT has passed";
}

static const struct type *limit_state_schema(const struct op *op, struct arena *arena) {
    (void)op;
    return type_struct(arena, &(struct field){"rows", type_of(TYPE_BIGINT)}, 1);
}

static struct batch *limit_state_rows(const struct op *op, const struct due_entries *found, struct arena *arena,
                                      struct error *err) {
    (void)err;
    struct batch *batch = batch_new(arena, limit_state_schema(op, arena), 1);
    batch->columns[0] = column_new(arena, type_of(TYPE_BIGINT), 1);
    column_set_i64(batch->columns[0], 0, *(int64_t *)(void *)found->entries[0]->value);
    return batch;
}

/* Each batch is one row of the one key. */
struct counted_rows {
    struct keyed_rows key;
    struct batch *batch;
};

static bool stream_limit_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    struct counted_rows *rows = ARENA_NEW(piece->arena, struct counted_rows);
    rows->key.new_length = sizeof(int64_t);
    rows->batch = batch_narrow(piece->arena, batch, batch->selection);
    keyed_defer(op, piece, &rows->key, &(struct state_key){STR("rows"), .expiry_us = EXPIRES_NEVER}, NULL, 1);
    return true;
}

static bool count_rows(struct op *op, struct piece *piece, const struct shard_work *work) {
    struct batch *batch = ((struct counted_rows *)work->rows)->batch;
    keep_first_rows(op, batch, (int64_t *)(void *)work->entries[0]->value);
    if (batch->selection.count) state_touch(work->shard, work->entries[0]);
    return op_emit(op, piece, batch);
}

static const struct keyed_type stream_limit_calls = {
    .apply = count_rows,
    .state_schema = limit_state_schema,
    .state_rows = limit_state_rows,
};

static const struct op_type stream_limit_type = {
    .name = "limit",
    KEYED_OP(stream_limit_calls),
    .check = limit_check,
    .prune = op_prune_passing,
    .definition = limit_definition,
    .push = stream_limit_push,
};

struct op *limit_rows(const struct step_binding *step, int64_t most) {
    struct limit *limit = step_new_op(step, &stream_limit_type, sizeof(*limit), &step->input, 1);
    limit->most = most;
    limit->op.follows_any_mode = true;
    sort_note_limit(&limit->op, most);
    return &limit->op;
}
