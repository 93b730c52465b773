/* Nodes that no parser makes, and trees as text: Spark's column names, the checkpoint's spelling, and SQL. */
#include "engine/expr/ast.h"

#include "config/delimited_secrets.h"
#include "core/text/utf8.h"
#include "core/values/value_text.h"
#include "engine/expr/lexer.h"

#include <ctype.h>
#include <utf8proc.h>

static void put_pretty(struct buffer *out, const struct ast *ast);

static void put_upper(struct buffer *out, const char *text) {
    for (; *text; text++) buffer_append_char(out, (char)toupper((unsigned char)*text));
}

static void put_list(struct buffer *out, const struct ast *ast, size_t from, size_t to) {
    for (size_t i = from; i < to; i++) {
        if (i > from) buffer_append_text(out, ", ");
        put_pretty(out, ast->args[i]);
    }
}

/* In a shape, a digit is that argument, and '#' is all but the first. */
static const struct {
    const char *name;
    size_t arg_count; /* 0 for any. */
    const char *shape;
} shapes[] = {
    {"and", 2, "(0 AND 1)"},
    {"or", 2, "(0 OR 1)"},
    {"not", 1, "(NOT 0)"},
    {"div", 2, "(0 div 1)"},
    {"negative", 1, "(- 0)"},
    {"positive", 1, "(+ 0)"},
    {"~", 1, "~0"},
    {"[]", 2, "0[1]"},
    {"as", 2, "0 AS 1"},
    {"isnull", 1, "(0 IS NULL)"},
    {"in", 0, "(0 IN (#))"},
    {"isnotnull", 1, "(0 IS NOT NULL)"},
    {"like", 2, "0 LIKE 1"},
    {"rlike", 2, "RLIKE(0, 1)"},
    {"if", 3, "(IF(0, 1, 2))"},
    {"ceil", 1, "CEIL(0)"},
    {"floor", 1, "FLOOR(0)"},
    {"sqrt", 1, "SQRT(0)"},
    {"extract", 2, "extract(0 FROM 1)"},
};

static void put_shape(struct buffer *out, const struct ast *ast, const char *shape) {
    for (; *shape; shape++) {
        if (isdigit((unsigned char)*shape))
            put_pretty(out, ast->args[*shape - '0']);
        else if (*shape == '#')
            put_list(out, ast, 1, ast->arg_count);
        else
            buffer_append_char(out, *shape);
    }
}

static void put_case(struct buffer *out, const struct ast *ast) {
    buffer_append_text(out, "CASE");
    for (size_t i = 0; i < ast->arg_count; i++) {
        buffer_append_text(out, i % 2 ? " THEN " : i + 1 < ast->arg_count ? " WHEN " : " ELSE ");
        put_pretty(out, ast->args[i]);
    }
    buffer_append_text(out, " END");
}

static const char *find_shape(const struct ast *ast, struct arena *arena) {
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (ast_is_call(ast, shapes[i].name) &&
            (shapes[i].arg_count ? ast->arg_count == shapes[i].arg_count : ast->arg_count > 0))
            return shapes[i].shape;
    bool is_operator = ast->arg_count == 2 && strspn(ast->name, "+-*/%<=>&|^") == strlen(ast->name);
    return is_operator ? arena_printf(arena, "(0 %s 1)", ast->name) : NULL;
}

static void put_call(struct buffer *out, const struct ast *ast) {
    const char *shape = find_shape(ast, out->arena);
    if (shape) {
        put_shape(out, ast, shape);
    } else if (ast_is_call(ast, "case")) {
        put_case(out, ast);
    } else if (ast_is_call(ast, "count") && ast->arg_count == 1 && ast->args[0]->kind == AST_STAR) {
        buffer_append_text(out, "count(1)");
    } else {
        buffer_printf(out, "%s(%s", ast->name, ast->distinct ? "DISTINCT " : "");
        put_list(out, ast, 0, ast->arg_count);
        buffer_append_char(out, ')');
    }
    if (!ast->filter) return;
    buffer_append_text(out, " FILTER (WHERE ");
    put_pretty(out, ast->filter);
    buffer_append_char(out, ')');
}

static void put_cast(struct buffer *out, const struct ast *ast) {
    if (strcmp(ast->name, "literal") == 0) {
        put_upper(out, type_name(out->arena, ast->type));
        put_shape(out, ast, " '0'");
        return;
    }
    put_upper(out, ast->name);
    put_shape(out, ast, "(0 AS ");
    put_upper(out, type_name(out->arena, ast->type));
    buffer_append_char(out, ')');
}

static void put_pretty(struct buffer *out, const struct ast *ast) {
    switch (ast->kind) {
    case AST_LITERAL:
        if (ast->has_secret)
            buffer_append_text(out, "***");
        else if (ast->value->valid[0])
            value_text_append(out, ast->value, 0, NULL);
        else
            buffer_append_text(out, "NULL");
        break;
    case AST_NAME:
    case AST_FIELD:
    case AST_STAR:
        if (ast->arg_count) put_shape(out, ast, "0.");
        buffer_append_text(out, ast->kind == AST_STAR ? "*" : ast->name);
        break;
    case AST_CALL: put_call(out, ast); break;
    case AST_CAST: put_cast(out, ast); break;
    case AST_LAMBDA:
        buffer_append_text(out, "lambdafunction(");
        put_pretty(out, ast->args[ast->arg_count - 1]);
        buffer_append_text(out, ", ");
        put_list(out, ast, 0, ast->arg_count - 1);
        buffer_append_char(out, ')');
        break;
    }
}

const struct ast *ast_of_column(struct arena *arena, const char *name, size_t column, struct pos pos) {
    struct ast ast = {.kind = AST_NAME, .pos = pos, .name = name, .place = column + 1, .depth = 1, .weight = 1};
    return arena_copy(arena, &ast, sizeof(ast));
}

const struct ast *ast_of_field(struct arena *arena, const struct ast *value, const char *name) {
    struct column *text = column_new(arena, type_of(TYPE_STRING), 1);
    column_set_str(text, 0, str_of(name));
    struct ast literal = {.kind = AST_LITERAL, .pos = value->pos, .value = text};
    struct ast field = {AST_CALL, value->pos, "as", .depth = value->depth + 1, .weight = value->weight + 2};
    ARENA_PUSH(arena, field.args, field.arg_count, value);
    ARENA_PUSH(arena, field.args, field.arg_count, arena_copy(arena, &literal, sizeof(literal)));
    return arena_copy(arena, &field, sizeof(field));
}

static bool is_path(const struct ast *ast) {
    while (ast->kind == AST_FIELD) ast = ast->args[0];
    return ast->kind == AST_NAME;
}

const char *ast_column_name(const struct ast *ast, struct arena *arena) {
    if (is_path(ast)) return ast->name;
    if (ast->kind == AST_CAST && is_path(ast->args[0])) return ast->args[0]->name;
    struct buffer out = {.arena = arena};
    put_pretty(&out, ast);
    return buffer_text(&out);
}

/* Doubles the quote inside, and spells a NUL as \0, so that different texts stay different C strings. */
static void put_quoted(struct buffer *out, struct str text, char quote) {
    buffer_append_char(out, quote);
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        if (c == quote || c == '\\' || !c) buffer_append(out, c ? &c : "\\", 1);
        buffer_append(out, c ? &c : "0", 1);
    }
    buffer_append_char(out, quote);
}

static void put_canonical_name(struct buffer *out, const char *name) {
    struct buffer lower = {.arena = out->arena};
    for (const char *end = name + strlen(name); name < end;) {
        uint32_t code;
        name = utf8_decode(name, end, &code);
        buffer_end_at(&lower,
                      utf8_encode(buffer_reserve(&lower, UTF8_MAX_SIZE), (uint32_t)utf8proc_tolower((int32_t)code)));
    }
    const char *text = buffer_text(&lower);
    if (isalpha((unsigned char)*text) && strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_") == lower.length)
        buffer_append_text(out, text);
    else
        put_quoted(out, buffer_str(&lower), '`');
}

static void put_canonical(struct buffer *out, const struct ast *ast) {
    if (ast->kind == AST_LITERAL) {
        struct buffer text = {.arena = out->arena};
        value_text_append(&text, ast->value, 0, NULL);
        buffer_printf(out, "%s ", type_name(out->arena, ast->value->type));
        if (ast->has_secret) buffer_append_text(out, SECRET_START);
        put_quoted(out, buffer_str(&text), '\'');
        if (ast->has_secret) buffer_append_text(out, SECRET_END);
        return;
    }
    if (ast->kind == AST_NAME || ast->kind == AST_FIELD || ast->kind == AST_STAR) {
        if (ast->arg_count) {
            put_canonical(out, ast->args[0]);
            buffer_append_char(out, '.');
        }
        if (ast->kind == AST_STAR)
            buffer_append_char(out, '*');
        else
            put_canonical_name(out, ast->name);
        if (ast->except) {
            buffer_append_char(out, ' ');
            put_canonical(out, ast->except);
        }
        return;
    }
    buffer_printf(out, "%s(%s", ast->kind == AST_LAMBDA ? "->" : ast->name, ast->distinct ? "distinct " : "");
    for (size_t i = 0; i < ast->arg_count; i++) {
        if (i) buffer_append_text(out, ", ");
        put_canonical(out, ast->args[i]);
    }
    if (ast->kind == AST_CAST) buffer_printf(out, " as %s", type_name(out->arena, ast->type));
    buffer_append_text(out, ast->ignore_nulls ? ") ignore nulls" : ")");
    if (!ast->filter) return;
    buffer_append_text(out, " filter ");
    put_canonical(out, ast->filter);
}

const char *ast_canonical(const struct ast *ast, struct arena *arena) {
    struct buffer out = {.arena = arena};
    put_canonical(&out, ast);
    return buffer_text(&out);
}

const char *ast_canonical_name(const char *name, struct arena *arena) {
    return ast_canonical(&(struct ast){.kind = AST_NAME, .name = name}, arena);
}

const char *name_sql(const char *name, struct arena *arena) {
    const char *end = name;
    while (isalnum((unsigned char)*end) || *end == '_') end++;
    if (*name && !*end && !isdigit((unsigned char)*name)) return name;
    struct buffer out = {.arena = arena};
    buffer_append_quoted(&out, name, '`');
    return buffer_text(&out);
}

const char *ast_sql(const struct ast *ast, struct arena *arena) {
    if (ast->kind == AST_NAME && !ast->text.length) return name_sql(ast->name, arena);
    struct buffer out = {.arena = arena};
    struct error ignored;
    const char *text = arena_strndup(arena, ast->text.data, ast->text.length);
    const struct token *token = *text ? lex(snippet_of(text), arena, &ignored) : NULL;
    if (!token) put_pretty(&out, ast);
    for (; token && token->kind != TOKEN_END; token++)
        buffer_printf(&out, "%s%.*s", out.length && token->start > token[-1].end ? " " : "",
                      (int)(token->end - token->start), text + token->start);
    return buffer_text(&out);
}

const char *ast_text(const struct ast *ast, struct arena *arena) {
    enum { MOST_CHARACTERS = 80 };
    struct str text = ast->text.length ? ast->text : str_of(ast_column_name(ast, arena));
    size_t kept = utf8_offset(text, MOST_CHARACTERS);
    char *line = arena_printf(arena, "%.*s%s", (int)kept, text.data, kept < text.length ? "..." : "");
    for (char *c = line; *c; c++)
        if (iscntrl((unsigned char)*c)) *c = ' ';
    return line;
}
