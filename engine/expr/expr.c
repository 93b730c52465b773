/* What the planner asks of a bound expression. */
#include "engine/expr/expr.h"

const struct expr *expr_column(struct arena *arena, size_t column, const struct type *type) {
    struct expr expr = {.kind = EXPR_COLUMN, .type = type, .column = column};
    return arena_copy(arena, &expr, sizeof expr);
}

const struct expr *expr_of_field(struct arena *arena, const struct type *schema, size_t index) {
    const struct field *field = &schema->fields[index];
    struct expr expr = {.kind = EXPR_COLUMN, .type = field->type, .column = index, .near_secret = field->from_secret};
    return arena_copy(arena, &expr, sizeof expr);
}

bool expr_is_from_secret(const struct expr *expr) {
    static const char *const hashes[] = {"md5", "sha", "sha1", "sha2"};
    for (size_t i = 0; expr->kind == EXPR_CALL && i < COUNT_OF(hashes); i++)
        if (name_equal(expr->name, hashes[i])) return false;
    return expr->near_secret;
}

struct field expr_field(const char *name, const struct expr *expr) {
    return (struct field){name, expr->type, expr_is_from_secret(expr)};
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
        copy->near_secret |= copy->args[i]->near_secret;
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
    static const char *const without_instants[] = {"from_unixtime",    "unix_timestamp", "to_unix_timestamp",
                                                   "convert_timezone", "current_date",   "localtimestamp"};
    for (size_t i = 0; i < COUNT_OF(without_instants); i++)
        if (strcmp(expr->name, without_instants[i]) == 0) return true;
    bool is_access = expr->ast && expr->ast->kind == AST_FIELD;
    bool has_instant = type_contains(expr->type, TYPE_TIMESTAMP);
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (expr_may_use_zone(expr->args[i])) return true;
        has_instant |= type_contains(expr->args[i]->type, TYPE_TIMESTAMP);
    }
    return has_instant && !is_access;
}

bool expr_is_map_key(const struct scope *scope, const struct ast *ast) {
    if (ast->kind != AST_FIELD) return false;
    struct error ignored;
    const struct expr *owner = expr_bind(scope, ast->args[0], &ignored);
    return owner ? owner->type->id == TYPE_MAP : !expr_bind(scope, ast, &ignored);
}

static const struct ast *with_exact_keys(const struct scope *scope, const struct ast *ast) {
    if (!ast->arg_count) return ast;
    struct ast *copy = arena_copy(scope->arena, ast, sizeof *ast);
    copy->args = ARENA_ARRAY(scope->arena, const struct ast *, ast->arg_count);
    for (size_t i = 0; i < ast->arg_count; i++) copy->args[i] = with_exact_keys(scope, ast->args[i]);
    if (expr_is_map_key(scope, ast)) {
        copy->kind = AST_CALL;
        copy->name = arena_printf(scope->arena, "key `%s` of ", ast->name);
    }
    return copy;
}

const char *expr_canonical(const struct scope *scope, const struct ast *ast) {
    return ast_canonical(with_exact_keys(scope, ast), scope->arena);
}
