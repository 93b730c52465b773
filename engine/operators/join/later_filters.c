/* Finds the filters that every pair of a join goes through next, and restates them over the join's columns. */
#include "engine/operators/join/range.h"
#include "engine/operators/steps.h"

/* The one reader of `op`, if all that it does is to drop rows or to compute columns. Otherwise NULL. */
static const struct op *sole_plain_reader(const struct op *op) {
    if (op->output_count != 1 || op->outputs[0].guard) return NULL;
    const struct op *reader = op->outputs[0].op;
    return filter_condition(reader) || is_projection(reader) || reader->type == &alias_type ? reader : NULL;
}

/* Each column of a projection over the join's. One computed from computed columns is NULL, which bounds their size. */
static const struct expr **project_columns(struct arena *arena, const struct op *op, const struct expr **inputs) {
    size_t input_count = op->inputs[0]->schema->field_count;
    const struct expr **passed = ARENA_ARRAY(arena, const struct expr *, input_count);
    for (size_t i = 0; i < input_count; i++)
        if (inputs[i] && inputs[i]->kind == EXPR_COLUMN) passed[i] = inputs[i];
    const struct expr **columns = ARENA_ARRAY(arena, const struct expr *, op->schema->field_count);
    for (size_t i = 0; i < op->schema->field_count; i++) {
        const struct expr *expr = op->type->trace(op, 0, i, arena);
        columns[i] = expr_substitute(arena, expr, expr->kind == EXPR_COLUMN ? inputs : passed);
    }
    return columns;
}

struct conditions join_later_filters(const struct op *op, struct arena *arena) {
    struct conditions found = {0};
    const struct expr **columns = ARENA_ARRAY(arena, const struct expr *, op->schema->field_count);
    for (size_t i = 0; i < op->schema->field_count; i++) columns[i] = expr_of_field(arena, op->schema, i);
    while ((op = sole_plain_reader(op))) {
        size_t count = 0;
        const struct expr **conjuncts =
            filter_condition(op) ? expr_conjuncts(arena, filter_condition(op), &count) : NULL;
        for (size_t i = 0; i < count; i++) {
            const struct expr *moved = expr_substitute(arena, conjuncts[i], columns);
            if (moved) ARENA_PUSH(arena, found.items, found.count, moved);
        }
        if (is_projection(op)) columns = project_columns(arena, op, columns);
    }
    return found;
}
