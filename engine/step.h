/* How an entry of `steps` becomes operators. A new step is one file in operators/ and one line in its list. */
#pragma once

#include "engine/op.h"

struct step_binding {
    struct op *input;
    const struct node *node; /* The step's arguments. */
    const void *options;     /* Filled from the step's table, when it has one. */
    const char *id;          /* "<stream>.<kind>.<n>", unless the user gave one. */
    struct pos pos;          /* Of the step's name. */
    const char *from;        /* The stream's `from`. */
    bool in_query;           /* It is a clause of `sql`, and has no node, options or `from`. */
    const struct time_zone *zone;
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct planner *planner;
};

struct step_type {
    const char *name, *doc;
    const struct option_def *options; /* NULL for a step that reads `node` itself. */
    size_t options_size;
    bool takes_id;
    /* Returns the last of the operators that it made, or NULL after a diagnostic. */
    struct op *(*bind)(const struct step_binding *step);
};

/* The operator that gives the rows of a source, table or stream, each column qualified by that name; or NULL. */
struct op *step_resolve(const struct step_binding *step, struct snippet name);
/* The same, where the error for an unknown name may also suggest `others`: the names of a WITH. */
struct op *step_resolve_among(const struct step_binding *step, struct snippet name, const char *const *others,
                              size_t other_count);
/* The rows of `input`, with each column qualified by `name` instead. The operator has alias_type. */
extern const struct op_type alias_type;
struct op *step_qualify(const struct step_binding *step, struct op *input, const char *name);
/* Counts a step against the limit for one pipeline. False, after a diagnostic, past that limit. */
bool step_count(const struct step_binding *step, struct pos pos);
/* False, after a diagnostic, when the step's input comes from tables alone. `what` names the step. */
bool step_needs_stream(const struct step_binding *step, const char *what);

/* Adds `expr`, unless it is NULL, to the operator's `reads`. */
void step_reads(const struct step_binding *step, struct op *op, size_t input, const struct expr *expr);
void step_reads_key(const struct step_binding *step, struct op *op, size_t input, const struct expr *key);
/* Adds an expression to the operator's description. `name` is the column that it gives, or NULL. */
void step_describe(const struct step_binding *step, struct op *op, const struct ast *ast, const char *name);
/* A zeroed operator of `size` bytes with the step's id and place, and the schema and traits of its first input. */
void *step_new_op(const struct step_binding *step, const struct op_type *type, size_t size, struct op *const *inputs,
                  size_t input_count);

/* Appends columns to the operator's schema. Their traits are zero. */
void step_add_columns(const struct step_binding *step, struct op *op, const struct field *fields, size_t count);

/* The names of an operator's output, for binding expressions over it. */
struct scope step_scope(const struct step_binding *step, const struct op *op);

/* Whether the tree is `stream.column` for a stream that `op` reads, rather than a struct's field. */
bool step_is_qualified(const struct op *op, const struct ast *ast);
/* The name that Spark gives an entry over the step's input that has no AS. */
const char *step_default_name(const struct step_binding *step, const struct ast *ast);

/* Adds a diagnostic, and returns NULL. */
PRINTF_LIKE(3) void *step_fail(const struct step_binding *step, struct pos pos, const char *format, ...);
/* Each gives NULL after a diagnostic. */
const struct expr *step_bind_in(const struct step_binding *step, const struct scope *scope, const struct ast *ast);
const struct expr *step_bind(const struct step_binding *step, const struct op *input, const struct ast *ast);
const struct ast *step_parse(const struct step_binding *step, struct snippet text);
/*
 * Binds a BOOLEAN expression over the step's input, as one that `op` reads. `what` is as for expr_bind_condition. NULL
 * after a diagnostic, and for a NULL tree.
 */
const struct expr *step_condition(const struct step_binding *step, struct op *op, const struct ast *ast,
                                  const char *what);
/* The index of the column of `input` that `name` names, or -1 after a diagnostic. */
int step_column(const struct step_binding *step, const struct op *input, struct snippet name);
/* Reads the arguments of a step that takes a list, which must not be empty. `what` names the step. */
bool step_read_list(const struct step_binding *step, const char *what, struct snippet_list *list);

/* Binds SQL that weir itself wrote, in which names[i] stands for operands[i]. NULL when it does not bind. */
const struct expr *step_compose(const struct step_binding *step, const char *sql, const char *const *names,
                                const struct expr *const *operands, size_t count);

/* One column of a projection. */
struct projected {
    const char *name;
    const struct expr *expr;
    struct column_trait trait;
};

/* The column for `expr` over `input`. A bare column keeps its trait, and window_time(w) of event time is event time. */
struct projected step_projected(const struct op *input, const char *name, const struct expr *expr);
/* Column `index` of `input` as it is. */
struct projected step_passed(struct arena *arena, const struct op *input, size_t index);
/* All the columns of `input` as they are. */
struct projected *step_pass_all(struct arena *arena, const struct op *input);
/*
 * Spark's withColumns over the first `passed` columns of `input`: each of `columns` replaces those with its name, or is
 * appended if there are none.
 */
struct op *step_with_columns(const struct step_binding *step, struct op *input, size_t passed,
                             const struct projected *columns, size_t count);
/* An operator that computes `columns` from `input`. Only those that something reads are evaluated. */
struct op *step_project(const struct step_binding *step, struct op *input, const struct projected *columns,
                        size_t count);

/* The index of the one event-time column of `input`, or -1. Two are a diagnostic, and false. */
bool step_event_time_column(const struct step_binding *step, const struct op *input, int *column);
