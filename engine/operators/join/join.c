/* What both kinds of join do to rows: computing keys, testing pairs, and padding unmatched rows with nulls. */
#include "engine/operators/join/join.h"

#include "core/data/row_codec.h"

/*
 * A shared condition with nulls for the other side's columns. It is never evaluated: it tells the plan which of this
 * side's columns are read.
 */
static const struct expr *part_for(struct arena *arena, const struct join *join, enum side side,
                                   const struct expr *condition) {
    const struct type *paired = join->paired;
    const struct expr **columns = ARENA_ARRAY(arena, const struct expr *, paired->field_count);
    for (size_t i = 0; i < paired->field_count; i++) {
        bool is_own = (i < join_offset(join, RIGHT)) == (side == LEFT);
        const struct type *type = paired->fields[i].type;
        columns[i] = is_own ? expr_column(arena, i - join_offset(join, side), type) : literal_null(arena, type);
    }
    return expr_substitute(arena, condition, columns);
}

void *join_new_op(const struct step_binding *step, const struct join *join, const struct op_type *type, size_t size) {
    struct op *op = step_new_op(step, type, size, join->inputs, 2);
    if (join_gives_pairs(join)) {
        op->schema = join->paired;
        op->traits = join->paired_traits;
    }
    for (enum side side = LEFT; side <= RIGHT; side++) {
        for (size_t i = 0; i < join->key_count; i++) step_reads_key(step, op, side, join->keys[i].sides[side]);
        for (size_t i = 0; i < join->own[side].count; i++) step_reads(step, op, side, join->own[side].items[i]);
        for (size_t i = 0; i < join->shared.count; i++)
            step_reads(step, op, side, part_for(step->arena, join, side, join->shared.items[i]));
    }
    return op;
}

bool *join_prune(const struct join *join, struct op *op, struct arena *arena) {
    bool *carried = ARENA_ARRAY(arena, bool, join->paired->field_count);
    bytes_put(carried, op->needed, op->schema->field_count * sizeof(*carried));
    for (size_t i = 0; i < join->shared.count; i++) expr_mark_columns(join->shared.items[i], carried);

    for (enum side side = LEFT; side <= RIGHT; side++) {
        struct op *input = join->inputs[side];
        for (size_t i = 0; i < input->schema->field_count; i++)
            input->needed[i] |= carried[join_offset(join, side) + i];
    }
    return carried;
}

static struct selection select_all(struct conditions conditions, struct eval *eval, struct selection rows) {
    for (size_t i = 0; i < conditions.count && rows.count; i++) rows = expr_select(conditions.items[i], eval, rows);
    return rows;
}

struct join_rows join_evaluate(const struct join *join, enum side side, struct piece *piece, const struct batch *batch,
                               struct selection rows) {
    struct eval eval = op_eval_splittable(piece, batch_narrow(piece->arena, batch, rows));
    struct selection included = select_all(join->own[side], &eval, rows);
    struct join_rows prepared = {.key_columns = ARENA_ARRAY(piece->arena, struct column *, join->key_count),
                                 .kinds = ARENA_ARRAY(piece->arena, enum row_kind, batch->size)};
    FOR_EACH_ROW (row, included) prepared.kinds[row] = ROW_MAY_MATCH;
    for (size_t i = 0; i < join->key_count; i++) {
        const struct column *key = prepared.key_columns[i] = expr_eval(join->keys[i].sides[side], &eval, included);
        if (join->keys[i].nulls_match) continue;
        FOR_EACH_ROW (row, included)
            if (!key->valid[row]) prepared.kinds[row] = ROW_NULL_KEY;
    }
    prepared.eval = eval;
    prepared.included = included;
    if (!eval.must_split) prepared.rows = op_reject_failures(piece, &eval, rows);
    return prepared;
}

struct join_rows join_prepare(const struct join *join, enum side side, struct piece *piece, const struct batch *batch,
                              struct selection rows) {
    struct join_rows prepared = join_evaluate(join, side, piece, batch, rows);
    if (!prepared.eval.must_split)
        prepared.keys =
            rows_encode(piece->arena, prepared.key_columns, join->key_count, prepared.included, batch->size, CODEC_KEY);
    return prepared;
}

void join_test_pairs(const struct join *join, struct piece *piece, struct batch *pairs, const struct batch *batch,
                     const uint32_t *rows, bool *failed) {
    struct eval eval = op_eval(piece, pairs);
    struct selection tested = pairs->selection;
    pairs->selection = select_all(join->shared, &eval, tested);
    if (!eval.failures) return;
    FOR_EACH_ROW (pair, tested) {
        if (!eval.failures[pair] || failed[rows[pair]]) continue;
        failed[rows[pair]] = true;
        piece_reject_row(piece, batch, rows[pair], REJECT_ERROR, eval.failures[pair]);
    }
    pairs->selection = ROWS_WHERE(piece->arena, pair, pairs->selection, !failed[rows[pair]]);
}

struct batch *join_pad(const struct join *join, const struct op *op, struct arena *arena, enum side side,
                       const struct batch *batch, struct selection rows) {
    struct batch *out = batch_reshape(arena, batch, op->schema);
    out->selection = rows;
    size_t first = join_offset(join, side), end = first + batch->schema->field_count;
    for (size_t i = 0; i < op->schema->field_count && rows.count; i++) {
        if (!op->needed[i]) continue;
        bool own = i >= first && i < end;
        out->columns[i] = own ? batch->columns[i - first] : column_new(arena, op->schema->fields[i].type, batch->size);
    }
    return out;
}
