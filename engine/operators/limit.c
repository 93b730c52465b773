/*
 * A query's LIMIT. In complete mode it passes the first rows of each batch's result, and keeps no state. In append mode
 * it passes the first rows of the whole stream, and its state is their count.
 */
#include "core/base/hash.h"
#include "engine/operators/clauses.h"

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

static bool take_rows(struct op *op, struct piece *piece, void *item) {
    struct limit *limit = (struct limit *)op;
    struct batch *batch = item;
    int64_t *taken = &limit->taken;
    if (op->type->stateful) {
        struct state_key key = {STR("rows"), hash_bytes(STR("rows")), EXPIRES_NEVER};
        struct state_shard *shard = keyed_state_shard(op->run->state, state_shard_of(key.hash));
        struct state_entry *entry;
        bool created;
        if (!state_upsert(shard, &key, 1, sizeof(*taken), &entry, &created, piece->err)) return false;
        taken = (void *)entry->value;
        if (*taken < limit->most) state_touch(shard, entry);
    }
    batch->selection.count = (uint32_t)MIN(batch->selection.count, MAX(limit->most - *taken, 0));
    *taken += batch->selection.count;
    return op_emit(op, piece, batch);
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

static struct batch *limit_state_rows(const struct op *op, struct state_entry *const *entries, size_t count,
                                      struct arena *arena) {
    struct batch *batch = batch_new(arena, limit_state_schema(op, arena), (uint32_t)count);
    batch->columns[0] = column_new(arena, type_of(TYPE_BIGINT), batch->size);
    for (uint32_t i = 0; i < count; i++) column_set_i64(batch->columns[0], i, *(int64_t *)(void *)entries[i]->value);
    return batch;
}

static const struct op_type stream_limit_type = {
    .name = "limit",
    .stateful = true,
    .check = limit_check,
    .prune = op_prune_passing,
    .definition = limit_definition,
    .push = limit_push,
    .drain = limit_drain,
    .state_schema = limit_state_schema,
    .state_rows = limit_state_rows,
};

struct op *limit_rows(const struct step_binding *step, int64_t most) {
    struct limit *limit = step_new_op(step, &stream_limit_type, sizeof(*limit), &step->input, 1);
    limit->most = most;
    limit->op.follows_any_mode = true;
    return &limit->op;
}
