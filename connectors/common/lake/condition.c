#include "connectors/common/lake/condition.h"

#include "connectors/common/lake/lengths.h"

static bool compares(const struct ast *ast) {
    static const char *const names[] = {"=", "<=>", "<", "<=", ">", ">=", "in", "between"};
    for (size_t i = 0; ast->kind == AST_CALL && i < COUNT_OF(names); i++)
        if (strcmp(ast->name, names[i]) == 0) return true;
    return false;
}

struct padding {
    const struct scope *scope;
    const struct lake_schema *schema;
    const struct lake_length **chars; /* For each column: its length, if it is a CHAR that no lambda's name hides. */
};

static const struct lake_length *char_of(const struct padding *padding, const struct ast *ast) {
    int column = ast->kind == AST_NAME ? type_find_field(padding->schema->type, ast->name) : -1;
    return column < 0 ? NULL : padding->chars[column];
}

/* NULL unless it is a constant string. */
static const struct column *text_of(const struct padding *padding, const struct ast *ast) {
    struct error ignored;
    const struct expr *expr = expr_bind(padding->scope, ast, &ignored);
    return expr && expr->kind == EXPR_LITERAL && expr->type->id == TYPE_STRING ? expr->value : NULL;
}

/* The longest CHAR among the operands, or NULL if they stay as they are. */
static const struct lake_length *common_length(const struct padding *padding, const struct ast *comparison) {
    const struct lake_length *longest = NULL;
    size_t chars = 0, texts = 0, count = comparison->arg_count;
    for (size_t i = 0; i < count; i++) {
        const struct lake_length *length = char_of(padding, comparison->args[i]);
        if (length && (!longest || length->characters > longest->characters)) longest = length;
        chars += length != NULL;
    }
    if (!longest || !ast_is_call(comparison, "in") || chars == count) return longest;
    for (size_t i = 1; i < count; i++) texts += text_of(padding, comparison->args[i]) != NULL;
    return texts == count - 1 ? longest : NULL;
}

static const struct ast *pad_operand(const struct padding *padding, const struct ast *ast,
                                     const struct lake_length *wanted) {
    struct arena *arena = padding->scope->arena;
    const struct lake_length *own = char_of(padding, ast);
    struct error ignored;
    if (own && own->characters < wanted->characters)
        return ast_parse(
            snippet_of(arena_printf(arena, "rpad(%s, %zu)", name_sql(ast->name, arena), wanted->characters)), arena,
            &ignored);
    const struct column *text = text_of(padding, ast);
    if (!text) return ast;
    struct column *value = arena_copy(arena, text, sizeof *text);
    value = lake_spell_chars(padding->schema, wanted->column, value, selection_all(arena, 1), CHAR_TRIMMED, arena);
    value = lake_spell_chars(padding->schema, wanted->column, value, selection_all(arena, 1), CHAR_PADDED, arena);
    struct ast literal = {AST_LITERAL, ast->pos, .value = value, .text = ast->text, .depth = 1, .weight = 1};
    return arena_copy(arena, &literal, sizeof literal);
}

/*
 * A CHAR column is read padded, so constants and other CHAR columns that it is compared with are spelled likewise. As
 * in Spark, that leaves out a CHAR inside a column, and an IN whose list mixes constants with anything else.
 */
static const struct ast *pad_comparisons(struct padding padding, const struct ast *ast) {
    if (!ast->arg_count) return ast;
    struct arena *arena = padding.scope->arena;
    if (ast->kind == AST_LAMBDA)
        padding.chars =
            arena_copy(arena, padding.chars, padding.schema->type->field_count * sizeof(const struct lake_length *));
    for (size_t i = 0; ast->kind == AST_LAMBDA && i + 1 < ast->arg_count; i++) {
        const struct lake_length *hidden = char_of(&padding, ast->args[i]);
        if (hidden) padding.chars[hidden->column] = NULL;
    }
    struct ast *copy = arena_copy(arena, ast, sizeof *ast);
    copy->args = ARENA_ARRAY(arena, const struct ast *, ast->arg_count);
    const struct lake_length *length = compares(ast) ? common_length(&padding, ast) : NULL;
    for (size_t i = 0; i < ast->arg_count; i++) {
        copy->args[i] = pad_comparisons(padding, ast->args[i]);
        if (length) copy->args[i] = pad_operand(&padding, copy->args[i], length);
    }
    return copy;
}

const struct expr *lake_condition_bind(const struct lake_schema *schema, const char *sql, const struct time_zone *zone,
                                       struct arena *arena, struct error *err) {
    const struct scope scope = {.arena = arena, .schema = schema->type, .zone = zone};
    const struct ast *ast = ast_parse(snippet_of(sql), arena, err);
    struct padding padding = {&scope, schema,
                              ARENA_ARRAY(arena, const struct lake_length *, schema->type->field_count)};
    for (size_t i = 0; i < schema->rules.length_count; i++) {
        const struct lake_length *length = &schema->rules.lengths[i];
        if (length->is_char && !length->depth) padding.chars[length->column] = length;
    }
    const struct expr *expr = ast ? expr_bind_condition(&scope, pad_comparisons(padding, ast), "it", err) : NULL;
    if (expr && expr_is_deterministic(expr)) return expr;
    if (expr) error_set(err, ERR_CONFIG, "it must not be random, since a row may be tested more than once");
    error_prefix(err, "the condition is wrong");
    return NULL;
}
