#include "engine/run/route.h"

#define TO_EVERY_BRANCH "set `step` in these rejects to the source's name"

/* As the column `step` of rejects spells it. */
static const char *name_of(const struct op *op) {
    return op->type == &sink_op_type ? ((const struct sink_op *)op)->name : op->id;
}

static bool has_branches(const struct plan *plan) {
    for (size_t i = 0; i < plan->op_count; i++) {
        const struct op *op = plan->ops[i];
        if (!op->is_table && !op->after_rejects && op->output_count > 1) return true;
    }
    return false;
}

bool route_open(const struct pipeline *pipeline, struct error *err) {
    struct stand_ins *stand_ins = pipeline->connectors->stand_ins;
    if (!stand_ins || !stand_ins->route) return true;
    int64_t rows = 0;
    const char *step = stand_ins->route(stand_ins, &rows);

    AUTO_ARENA struct arena *arena = arena_new();
    bool *is_target = ARENA_ARRAY(arena, bool, pipeline->plan->op_count);
    bool *leads_there = ARENA_ARRAY(arena, bool, pipeline->plan->op_count);
    bool found = false;
    /* Backwards, so that an operator's readers are done before it. One step may be several operators. */
    for (size_t i = pipeline->plan->op_count; i-- > 0;) {
        struct op *op = pipeline->plan->ops[i];
        is_target[i] = step && op->type != &scan_type && name_of(op) && strcmp(name_of(op), step) == 0;
        found |= is_target[i];
        op->run->rows_to_admit = rows;
        leads_there[i] = is_target[i];
        for (size_t j = 0; j < op->output_count; j++) leads_there[i] |= leads_there[op->outputs[j].op->index];
        for (size_t j = 0; j < op->output_count && !op->is_table; j++) {
            size_t reader = op->outputs[j].op->index;
            bool parts = leads_there[i] && !is_target[i] && !leads_there[reader];
            op->outputs[j].gate = is_target[reader] ? GATE_COUNTS : parts ? GATE_CLOSED : GATE_OPEN;
        }
    }
    return !step || found || !has_branches(pipeline->plan) ||
           error_set(
               err, ERR_FATAL,
               "'%s' rejected some of these records, and is not in the pipeline, so other branches could "
               "get them twice. Set `step` in these rejects, or --step, to the step or sink that is now in its place "
               "(`weir explain` shows the names); or, for every branch to get them, " TO_EVERY_BRANCH,
               step);
}

bool route_count(struct op *target, const struct batch *batch, struct error *err) {
    int64_t count = batch->selection.count;
    return atomic_fetch_sub(&target->run->rows_to_admit, count) >= count ||
           error_set(err, ERR_FATAL,
                     "these records give '%s' more rows than it rejected, as after `explode` or a join, so they were "
                     "not replayed: the rows that passed the first time would come twice. Cut each `record` down to "
                     "the part that was rejected; or, to accept those repeats in every branch, " TO_EVERY_BRANCH,
                     name_of(target));
}
