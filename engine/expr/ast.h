/* A Spark SQL expression as it was written, before names and types are known. */
#pragma once

#include "core/data/column.h"
#include "core/text/snippet.h"

enum ast_kind {
    AST_LITERAL, /* `value`, slot 0 */
    AST_NAME,    /* `name` */
    AST_FIELD,   /* args[0].name: a struct's field, or a column after its stream's name */
    AST_STAR,    /* `*`, or args[0].* */
    AST_CALL,    /* A function or an operator, by `name` in lower case: "upper", "+", "and", "=", "case" */
    AST_CAST,    /* args[0] to `type`; `name` is "cast", "try_cast", or "literal" for DATE '...' */
    AST_LAMBDA,  /* The parameters as AST_NAME, then the body */
};

struct ast {
    enum ast_kind kind;
    struct pos pos;
    const char *name;
    const struct column *value;
    const struct type *type;
    size_t arg_count;
    const struct ast **args;
    bool distinct;            /* count(DISTINCT x) */
    bool ignore_nulls;        /* first(x) IGNORE NULLS */
    const struct ast *filter; /* sum(x) FILTER (WHERE ...) */
    size_t place;             /* For a name made by ast_of_column: the input column that it means, from 1. Else 0. */
    const struct ast *except; /* * EXCEPT (a, b), with the names as its arguments. */
    bool has_secret;          /* A secret is part of its text. A literal's value is then never shown or stored. */
    struct str text;          /* As written, but for secrets. Empty in a node that no parser made. */
    size_t depth, weight;     /* Levels and nodes from here down, which the parser bounds. */
};

/* An entry of `select`, `by` or `compute`: `x`, `x AS a`, `x a` or `explode(m) AS (k, v)`. */
struct ast_item {
    const struct ast *ast;
    size_t alias_count;
    const char **aliases;
};

struct ast_sort_key {
    const struct ast *ast;
    bool descending, nulls_first;
};

const struct ast *ast_parse(struct snippet text, struct arena *arena, struct error *err);
bool ast_parse_item(struct snippet text, struct arena *arena, struct ast_item *item, struct error *err);
bool ast_parse_sort_key(struct snippet text, struct arena *arena, struct ast_sort_key *key, struct error *err);

/* A name for one column of the input, even where others have that name. */
const struct ast *ast_of_column(struct arena *arena, const char *name, size_t column, struct pos pos);
/* `value AS name`, as an argument of struct(...). */
const struct ast *ast_of_field(struct arena *arena, const struct ast *value, const char *name);

/* The name that Spark gives a column without AS: "ts", "city" for user.city, "count(1)", "(a + 1)". */
const char *ast_column_name(const struct ast *ast, struct arena *arena);
/*
 * The canonical form: the same text for every way to write the same tree. Checkpoints store it, so it must never
 * change. It contains secrets, between the delimiters of config/delimited_secrets.h, so store it only through
 * engine/definition.h.
 */
const char *ast_canonical(const struct ast *ast, struct arena *arena);
/* The same for the name of a column. */
const char *ast_canonical_name(const char *name, struct arena *arena);

/*
 * The tree as SQL on one line, with *** for secrets: in the user's own spelling, without comments. It is for people and
 * may change, unlike ast_canonical.
 */
const char *ast_sql(const struct ast *ast, struct arena *arena);
/* A column's or a field's name as SQL: in backquotes unless it is a plain word. */
const char *name_sql(const char *name, struct arena *arena);

/* For messages: as it was written, on one line, and cut short when it is long. */
const char *ast_text(const struct ast *ast, struct arena *arena);

static inline bool ast_is_call(const struct ast *ast, const char *name) {
    return ast->kind == AST_CALL && strcmp(ast->name, name) == 0;
}
