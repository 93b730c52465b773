/*
 * The projection: computes output columns from input columns, and keeps no state. Every step that changes the columns
 * of a row ends in one.
 */
#include "engine/operators/steps.h"

struct project {
    struct op op;
    const struct expr **exprs;
};

static void project_prune(struct op *op, struct arena *arena) {
    (void)arena;
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (op->needed[i]) expr_mark_columns(((struct project *)op)->exprs[i], op->inputs[0]->needed);
}

static const struct expr *project_trace(const struct op *op, size_t input, size_t column, struct arena *arena) {
    (void)input;
    (void)arena;
    return ((const struct project *)op)->exprs[column];
}

static bool project_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    const struct project *project = (struct project *)op;
    struct eval eval = op_eval_splittable(piece, batch);
    struct batch *out = batch_reshape(piece->arena, batch, op->schema);
    for (size_t i = 0; i < op->schema->field_count && !eval.must_split; i++)
        if (op->needed[i]) out->columns[i] = expr_eval(project->exprs[i], &eval, batch->selection);
    if (eval.must_split) return op_push_halves(op, piece, input, &eval);
    out->selection = op_reject_failures(piece, &eval, batch->selection);
    return op_emit(op, piece, out);
}

static const struct op_type project_type = {
    .name = "project",
    .prune = project_prune,
    .trace = project_trace,
    .push = project_push,
};

bool is_projection(const struct op *op) { return op->type == &project_type; }

struct op *step_project(const struct step_binding *step, struct op *input, const struct projected *columns,
                        size_t count) {
    struct project *project = step_new_op(step, &project_type, sizeof(*project), &input, 1);
    struct field *fields = ARENA_ARRAY(step->arena, struct field, count);
    project->exprs = ARENA_ARRAY(step->arena, const struct expr *, count);
    project->op.traits = ARENA_ARRAY(step->arena, struct column_trait, count);
    for (size_t i = 0; i < count; i++) {
        fields[i] = expr_field(columns[i].name, columns[i].expr);
        fields[i].is_rescued_data =
            columns[i].expr->kind == EXPR_COLUMN && input->schema->fields[columns[i].expr->column].is_rescued_data;
        project->exprs[i] = columns[i].expr;
        project->op.traits[i] = columns[i].trait;
    }
    project->op.schema = type_struct(step->arena, fields, count);
    return &project->op;
}

struct projected step_projected(const struct op *input, const char *name, const struct expr *expr) {
    struct projected column = {.name = name, .expr = expr};
    if (expr->kind == EXPR_COLUMN) {
        column.trait = input->traits[expr->column];
        column.trait.hidden = column.trait.needs_qualifier = false;
        if (!name_equal(name, input->schema->fields[expr->column].name)) column.trait.qualifier = NULL;
    } else if (expr->kind == EXPR_CALL && strcmp(expr->name, "window_time") == 0 &&
               expr->args[0]->kind == EXPR_COLUMN) {
        const struct column_trait *window = &input->traits[expr->args[0]->column];
        column.trait = (struct column_trait){.event_time = window->event_time, .delay_us = window->delay_us};
    }
    return column;
}

struct projected step_passed(struct arena *arena, const struct op *input, size_t index) {
    return (struct projected){input->schema->fields[index].name, expr_of_field(arena, input->schema, index),
                              input->traits[index]};
}

struct projected *step_pass_all(struct arena *arena, const struct op *input) {
    struct projected *columns = NULL;
    for (size_t i = 0, count = 0; i < input->schema->field_count; i++)
        ARENA_PUSH(arena, columns, count, step_passed(arena, input, i));
    return columns;
}

struct op *step_with_columns(const struct step_binding *step, struct op *input, size_t passed,
                             const struct projected *columns, size_t count) {
    struct projected *all = step_pass_all(step->arena, input);
    size_t total = passed;
    for (const struct projected *column = columns; column < columns + count; column++) {
        bool replaced = false;
        for (size_t i = 0; i < passed; i++) {
            if (all[i].trait.needs_qualifier || !name_equal(all[i].name, column->name)) continue;
            all[i] = *column;
            replaced = true;
        }
        if (!replaced) ARENA_PUSH(step->arena, all, total, *column);
    }
    return step_project(step, input, all, total);
}
