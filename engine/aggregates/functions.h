/* The aggregate functions. A new one is a `bind` in the file of its family and one line in the table. */
#pragma once

#include "engine/aggregates/accumulator.h"

/* A call that is being bound to an accumulator. */
struct aggregate_call {
    const struct aggregate_function *function;
    const struct ast *ast;
    const struct scope *scope;
    const struct expr *session_time; /* In a session window: the time that puts rows in order. Else NULL. */
    struct error *err;
};

struct aggregate_function {
    const char *name;
    const char *signature, *doc; /* For the reference; `doc` is Markdown. */
    size_t min_args, max_args;
    /* Gets the bound arguments in `out`, with first_strict 0. Sets its kind and type, and may change the rest. */
    bool (*bind)(const struct aggregate_call *call, struct accumulator *out);
    int variant;         /* For a `bind` that serves several functions. */
    const char *same_as; /* For another name of a function: that function. Only `name` is set besides. */
};

/* Ends with {0}. */
extern const struct aggregate_function aggregate_functions[];

/* By any of its names, in lower case; or NULL. */
const struct aggregate_function *aggregate_function_find(const char *name);
static inline bool ast_is_aggregate(const struct ast *ast) {
    return ast->kind == AST_CALL && aggregate_function_find(ast->name);
}
static inline bool ast_is_window(const struct ast *ast) {
    return ast_is_call(ast, "window") || ast_is_call(ast, "session_window");
}
/* ast_column_name for a tree that may be a window or hold aggregates, which Spark spells in its own way. */
const char *aggregate_column_name(const struct ast *ast, struct arena *arena);
/* Binds a call of an aggregate function, with its FILTER. The accumulator's `offset` is left to the caller. */
bool accumulator_bind(const struct scope *scope, const struct ast *ast, const struct expr *session_time,
                      struct accumulator *out, struct error *err);
/* The `release` of an accumulator that was stored with this definition, or NULL if it needs none. */
accumulator_release *stored_accumulator_release(const char *definition, struct arena *arena);

/*
 * A shortcut is an expression of one aggregate call, such as size(collect_set(x)), that is computed straight from that
 * call's state. It is bound as an accumulator that only gives results. This returns the call, or NULL for any other
 * tree.
 */
const struct ast *shortcut_call(const struct ast *ast);
struct accumulator shortcut_bind(const struct ast *ast, const struct accumulator *source, struct arena *arena);
