/* Looks at the bound graph as a whole: its order, the output mode of each step, and the columns that are read. */
#include "engine/plan/plan.h"

/* An operator is in the list once it has `needed`. */
static void collect(struct plan *plan, struct op *op) {
    if (op->needed) return;
    op->needed = ARENA_ARRAY(plan->arena, bool, op->schema->field_count);
    op->after_rejects = op->type == &rejects_type;
    for (size_t i = 0; i < op->input_count; i++) {
        struct op *input = op->inputs[i];
        collect(plan, input);
        ARENA_PUSH(plan->arena, input->outputs, input->output_count, (struct op_edge){op, i});
        op->after_watermark |= input->after_watermark || as_watermark(input);
        op->after_rejects |= input->after_rejects;
    }
    ARENA_PUSH(plan->arena, plan->ops, plan->op_count, op);
}

/* A piece drains operators in this order, so whatever can reject a row comes before whatever reads that reject. */
static int stage_of(const struct plan *plan, const struct op *op) {
    if (op == plan->leftover_rejects || op == &plan->rejects_folder->op) return 2;
    return op->after_rejects;
}

static void put_in_order(struct plan *plan) {
    for (size_t i = 0; i < plan->sink_op_count; i++) collect(plan, &plan->sink_ops[i]->op);
    struct op **ordered = NULL;
    size_t count = 0;
    for (int stage = 0; stage <= 2; stage++) {
        for (size_t i = 0; i < plan->op_count; i++) {
            struct op *op = plan->ops[i];
            if (stage_of(plan, op) != stage) continue;
            op->index = count;
            ARENA_PUSH(plan->arena, ordered, count, op);
            if (op->type != &scan_type) continue;
            if (op->is_table)
                ARENA_PUSH(plan->arena, plan->tables, plan->table_count, (struct scan *)op);
            else
                ARENA_PUSH(plan->arena, plan->sources, plan->source_count, (struct scan *)op);
        }
    }
    plan->ops = ordered;
}

static void spread_modes(struct plan *plan, struct diagnostics *diagnostics) {
    /* For each operator and mode, a sink of that mode that it feeds. */
    const struct sink_op *(*fed)[3] = arena_zalloc(plan->arena, plan->op_count * sizeof(*fed));
    for (size_t i = plan->op_count; i-- > 0;) {
        struct op *op = plan->ops[i];
        if (op->type == &sink_op_type) fed[i][op->mode] = (struct sink_op *)op;
        const struct sink_op *first = NULL;
        for (enum output_mode mode = MODE_APPEND; mode <= MODE_COMPLETE; mode++) {
            for (size_t j = 0; j < op->output_count && !fed[i][mode]; j++)
                fed[i][mode] = fed[op->outputs[j].op->index][mode];
            if (!fed[i][mode]) continue;
            if (first && op->type->keyed)
                diagnose(diagnostics, op->pos,
                         "this step feeds sink '%s' in %s mode and sink '%s' in %s mode, but its state can serve only "
                         "one; give each sink a stream of its own (an anchor can share the steps)",
                         first->name, mode_names[first->op.mode], fed[i][mode]->name, mode_names[mode]);
            if (!first) first = fed[i][mode];
        }
        op->mode = first ? first->op.mode : MODE_APPEND;
    }
}

static void check_mode(const struct op *op, struct diagnostics *diagnostics) {
    if (op->type == &sink_op_type && op->mode == MODE_COMPLETE && !op->after_aggregate)
        diagnose(diagnostics, op->pos,
                 "complete mode writes the whole result in every batch, so it needs an aggregate; add one, or use "
                 "append mode");
    const char *needs = op->type == &sink_op_type ? ((const struct sink_op *)op)->sink->update_needs : NULL;
    if (needs && op->mode == MODE_UPDATE && op->after_aggregate)
        diagnose(diagnostics, op->pos,
                 "in update mode an aggregate emits a group again and again, and the table would keep every version; "
                 "add %s, or use append or complete mode",
                 needs);
    if (op->type->keyed && op->after_aggregate && op->mode != MODE_APPEND && !op->follows_any_mode)
        diagnose(diagnostics, op->pos,
                 "in %s mode the aggregate before this step emits a group again and again, and this step would take "
                 "each as a new row; use append mode, or write the first result to a sink and read it in another "
                 "pipeline",
                 mode_names[op->mode]);
}

const char *part_kind(const struct op *op) {
    if (op->type->keyed) return "step";
    if (op->type == &sink_op_type) return "sink";
    return op->type == &scan_type && !op->is_table ? "source" : NULL;
}

static void check_id(const struct plan *plan, const struct op *op, struct diagnostics *diagnostics) {
    const char *kind = part_kind(op);
    for (size_t i = 0; kind && i < op->index; i++) {
        const struct op *other = plan->ops[i];
        if (part_kind(other) && strcmp(part_kind(other), kind) == 0 && strcmp(other->id, op->id) == 0)
            diagnose(diagnostics, op->pos, "the %s on line %d has the id '%s' too; give each its own", kind,
                     other->pos.line, op->id);
    }
}

static void warn_of_loops(const struct plan *plan, struct diagnostics *diagnostics) {
    for (size_t i = 0; i < plan->sink_op_count; i++) {
        const struct sink_op *sink_op = plan->sink_ops[i];
        for (size_t j = 0; j < plan->source_count && (sink_op->sink->type->capabilities & SINK_PACED); j++)
            if (strcmp(sink_op->sink->identity, plan->sources[j]->source->identity) == 0)
                diagnose_warning(
                    diagnostics, sink_op->op.pos,
                    "sink '%s' writes where source '%s' reads, so its rows may go round for ever; give it another path",
                    sink_op->name, plan->sources[j]->name);
    }
}

void plan_analyse(struct plan *plan, struct diagnostics *diagnostics) {
    put_in_order(plan);
    spread_modes(plan, diagnostics);
    for (size_t i = 0; i < plan->op_count; i++) {
        struct op *op = plan->ops[i];
        check_mode(op, diagnostics);
        check_id(plan, op, diagnostics);
        if (op->type->check) op->type->check(op, diagnostics);
    }
    warn_of_loops(plan, diagnostics);
    plan_watermarks(plan, diagnostics);
    plan_event_times(plan, diagnostics);
    struct guard_plan *guards = guard_plan_new(plan);
    for (size_t i = plan->op_count; i-- > 0;) {
        struct op *op = plan->ops[i];
        for (const struct op_read *read = op->reads; read < op->reads + op->read_count; read++)
            expr_mark_columns(read->expr, op->inputs[read->input]->needed);
        if (op->type->prune) op->type->prune(op, plan->arena);
        guard_plan_inputs(guards, op);
    }
}
