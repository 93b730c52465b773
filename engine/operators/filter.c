/*
 * The `filter` step: passes the rows for which a condition is true. It narrows the selection, and so copies no value.
 * It keeps no state.
 */
#include "engine/operators/clauses.h"
#include "engine/operators/steps.h"

struct filter {
    struct op op;
    const struct expr *condition;
};

static bool filter_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    struct eval eval = op_eval_splittable(piece, batch);
    struct selection kept = expr_select(((struct filter *)op)->condition, &eval, batch->selection);
    if (eval.must_split) return op_push_halves(op, piece, input, &eval);
    op_reject_failures(piece, &eval, batch->selection);
    return op_emit(op, piece, batch_narrow(piece->arena, batch, kept));
}

static const struct op_type filter_type = {
    .name = "filter",
    .prune = op_prune_passing,
    .trace = op_trace_passing,
    .push = filter_push,
};

const struct expr *filter_condition(const struct op *op) {
    return op->type == &filter_type ? ((const struct filter *)op)->condition : NULL;
}

struct op *filter_by(const struct step_binding *step, struct op *input, const struct expr *condition) {
    struct filter *filter = step_new_op(step, &filter_type, sizeof(*filter), &input, 1);
    filter->condition = condition;
    step_reads(step, &filter->op, 0, condition);
    return &filter->op;
}

struct op *filter_rows(const struct step_binding *step, const struct ast *condition, const char *what) {
    struct filter *filter = step_new_op(step, &filter_type, sizeof(*filter), &step->input, 1);
    filter->condition = step_condition(step, &filter->op, condition, what);
    return filter->condition ? &filter->op : NULL;
}

static struct op *filter_bind(const struct step_binding *step) {
    if (step->node->kind != NODE_SCALAR)
        return step_fail(step, step->node->pos,
                         "`filter` takes one condition, such as `price > 0 AND page IS NOT NULL`, not %s",
                         node_kind_name(step->node));
    return filter_rows(step, step_parse(step, step->node->scalar), "a filter");
}

const struct step_type filter_step = {
    .name = "filter",
    .doc = "Takes a condition and keeps the rows for which it is true, like Spark's `where`.",
    .bind = filter_bind,
};
