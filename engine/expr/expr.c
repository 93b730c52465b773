/* What the planner asks of a bound expression. */
#include "engine/expr/expr.h"

const struct expr *expr_column(struct arena *arena, size_t column, const struct type *type) {
    struct expr expr = {.kind = EXPR_COLUMN, .type = type, .column = column};
    return arena_copy(arena, &expr, sizeof expr);
}

void expr_mark_columns(const struct expr *expr, bool *used) {
    if (expr->kind == EXPR_COLUMN) used[expr->column] = true;
    for (size_t i = 0; i < expr->arg_count; i++) expr_mark_columns(expr->args[i], used);
}

const struct expr *expr_substitute(struct arena *arena, const struct expr *expr,
                                   const struct expr *const *replacements) {
    if (expr->kind == EXPR_COLUMN) return replacements[expr->column];
    if (!expr->arg_count) return expr;
    struct expr *copy = arena_copy(arena, expr, sizeof(*expr));
    copy->args = ARENA_ARRAY(arena, const struct expr *, expr->arg_count);
    for (size_t i = 0; i < expr->arg_count; i++) {
        copy->args[i] = expr_substitute(arena, expr->args[i], replacements);
        if (!copy->args[i]) return NULL;
        copy->random |= copy->args[i]->random;
        copy->reads_clock |= copy->args[i]->reads_clock;
    }
    return copy;
}

static void add_conjuncts(struct arena *arena, const struct expr *expr, const struct expr ***list, size_t *count) {
    if (expr->kind != EXPR_CALL || strcmp(expr->name, "and") != 0) {
        ARENA_PUSH(arena, *list, *count, expr);
        return;
    }
    add_conjuncts(arena, expr->args[0], list, count);
    add_conjuncts(arena, expr->args[1], list, count);
}

const struct expr **expr_conjuncts(struct arena *arena, const struct expr *expr, size_t *count) {
    const struct expr **list = NULL;
    *count = 0;
    add_conjuncts(arena, expr, &list, count);
    return list;
}

bool expr_is_deterministic(const struct expr *expr) { return !expr->random; }

bool expr_may_use_zone(const struct expr *expr) {
    if (expr->kind != EXPR_CALL) return false;
    bool has_instant = expr->type->id == TYPE_TIMESTAMP;
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (expr_may_use_zone(expr->args[i])) return true;
        has_instant |= expr->args[i]->type->id == TYPE_TIMESTAMP;
    }
    return has_instant;
}
