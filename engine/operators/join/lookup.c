/*
 * Joins rows with a table. It holds the table in memory or in temporary files, and stores nothing in the checkpoint.
 * The table is brought up to date before a micro-batch that finds it changed.
 */
#include "engine/operators/join/lookup_op.h"

static void lookup_prune(struct op *op, struct arena *arena) {
    struct lookup *lookup = (struct lookup *)op;
    const struct join *join = lookup->join;
    const bool *carried = join_prune(join, op, arena);
    for (enum side side = LEFT; side <= RIGHT; side++)
        lookup->carried[side] = stored_columns_of(arena, join->inputs[side]->schema, carried + join_offset(join, side));
}

static const struct expr *lookup_trace(const struct op *op, size_t input, size_t column, struct arena *arena) {
    size_t first = join_offset(((const struct lookup *)op)->join, (enum side)input);
    return column < first ? NULL : op_trace_passing(op, input, column - first, arena);
}

static bool lookup_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    struct lookup *lookup = (struct lookup *)op;
    struct join_rows prepared = join_prepare(lookup->join, (enum side)input, piece, batch, batch->selection);
    if (prepared.eval.must_split) return op_push_halves(op, piece, input, &prepared.eval);
    if (input == lookup->probe_side) return lookup_probe(lookup, piece, batch, prepared);
    lookup_defer_rows(lookup, piece, batch, prepared);
    return true;
}

static const struct op_type lookup_type = {
    .name = "join",
    .prune = lookup_prune,
    .trace = lookup_trace,
    .close = lookup_close,
    .push = lookup_push,
    .drain = lookup_drain,
};

struct lookup *lookup_of_table(struct op_edge reader) {
    struct lookup *lookup = (struct lookup *)reader.op;
    return reader.op->type == &lookup_type && reader.input == lookup->table_side ? lookup : NULL;
}

const struct expr **lookup_keys(struct op_edge reader, struct arena *arena, size_t *count) {
    const struct join *join = reader.op->type == &lookup_type ? ((struct lookup *)reader.op)->join : NULL;
    const struct expr **keys = NULL;
    *count = 0;
    for (size_t i = 0; join && i < join->key_count; i++)
        ARENA_PUSH(arena, keys, *count, join->keys[i].sides[reader.input]);
    return keys;
}

struct op *lookup_join_bind(const struct step_binding *step, const struct join *join) {
    enum side table = join->inputs[RIGHT]->is_table ? RIGHT : LEFT;
    if (join_preserves(join, table) || (table == LEFT && !join_gives_pairs(join)))
        return step_fail(
            step, join->kind_pos,
            "a %s join would have to know which rows of table '%s' never match, which an endless stream cannot "
            "tell; use %s",
            join_kind_name(join->kind), join->names[table],
            table == RIGHT ? "inner, left_outer, left_semi or left_anti" : "inner or right_outer");
    struct lookup *lookup = join_new_op(step, join, &lookup_type, sizeof(*lookup));
    lookup->join = join;
    lookup->table_side = table;
    lookup->probe_side = other_side(table);
    lookup->range = lookup_range_find(step, join, table);
    return &lookup->op;
}
