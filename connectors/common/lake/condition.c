#include "connectors/common/lake/condition.h"

#include "connectors/common/lake/lengths.h"

static bool compares(const struct ast *ast) {
    static const char *const names[] = {"=", "<=>", "<", "<=", ">", ">=", "in", "between"};
    for (size_t i = 0; ast->kind == AST_CALL && i < COUNT_OF(names); i++)
        if (strcmp(ast->name, names[i]) == 0) return true;
    return false;
}

/* A CHAR column is read padded, so a text that it is compared with is spelled likewise. */
static const struct ast *pad_texts(const struct lake_schema *schema, const struct ast *ast, struct arena *arena) {
    if (!ast->arg_count) return ast;
    struct ast *copy = arena_copy(arena, ast, sizeof *ast);
    copy->args = arena_copy(arena, ast->args, ast->arg_count * sizeof(const struct ast *));
    int column = -1;
    for (size_t i = 0; i < ast->arg_count; i++) {
        copy->args[i] = pad_texts(schema, ast->args[i], arena);
        if (ast->args[i]->kind == AST_NAME && compares(ast)) column = type_find_field(schema->type, ast->args[i]->name);
    }
    for (size_t i = 0; column >= 0 && schema->type->fields[column].type->id == TYPE_STRING && i < ast->arg_count; i++) {
        if (ast->args[i]->kind != AST_LITERAL || ast->args[i]->value->type->id != TYPE_STRING) continue;
        struct ast *text = arena_copy(arena, ast->args[i], sizeof *text);
        struct column *value = arena_copy(arena, text->value, sizeof *value);
        value = lake_spell_chars(schema, (size_t)column, value, selection_all(arena, 1), CHAR_TRIMMED, arena);
        text->value = lake_spell_chars(schema, (size_t)column, value, selection_all(arena, 1), CHAR_PADDED, arena);
        copy->args[i] = text;
    }
    return copy;
}

const struct expr *lake_condition_bind(const struct lake_schema *schema, const char *sql, const struct time_zone *zone,
                                       struct arena *arena, struct error *err) {
    const struct scope scope = {.arena = arena, .schema = schema->type, .zone = zone};
    const struct ast *ast = ast_parse(snippet_of(sql), arena, err);
    const struct expr *expr = ast ? expr_bind_condition(&scope, pad_texts(schema, ast, arena), "it", err) : NULL;
    if (expr && expr_is_deterministic(expr)) return expr;
    if (expr) error_set(err, ERR_CONFIG, "it must not be random, since a row may be tested more than once");
    error_prefix(err, "the condition is wrong");
    return NULL;
}
