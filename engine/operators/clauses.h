/*
 * The steps, bound from parsed expressions. A step's `bind` and a query's clauses both call these, so YAML and SQL give
 * the same plan. Each returns the last operator that it made, or NULL after a diagnostic.
 */
#pragma once

#include "engine/operators/join/join.h"

struct ast_items {
    struct ast_item *items;
    size_t count;
};

struct op *filter_by(const struct step_binding *step, struct op *input, const struct expr *condition);
/* `what` is as for expr_bind_condition. */
struct op *filter_rows(const struct step_binding *step, const struct ast *condition, const char *what);

/* An entry that does not parse is diagnosed, and has no tree. */
struct ast_items select_parse(const struct step_binding *step, struct snippet_list list);
/* Replaces each `*` among the entries by the columns or fields that it stands for. False after a diagnostic. */
bool select_expand_stars(const struct step_binding *step, struct ast_items *entries);
struct op *select_columns(const struct step_binding *step, struct ast_items entries);
/* The input's columns, and then those of a call of explode() or the like, qualified by `view`. */
struct op *select_lateral_view(const struct step_binding *step, const struct ast_item *generator, const char *view);

/* A step's columns are its keys and then `computed`; a query's are `computed` alone. */
struct op *aggregate_rows(const struct step_binding *step, struct ast_items keys, struct ast_items computed,
                          const struct ast *having);
/* Whether two trees mean the same over the step's input: `e.key` and `KEY` may. */
bool aggregate_same_key(const struct step_binding *step, const struct ast *a, const struct ast *b);

/* The step's input is the left side. With neither `condition` nor `using`, all rows pair. */
struct join_clause {
    struct op *right;
    const char *names[2];
    enum join_kind kind;
    struct pos kind_pos, condition_pos;
    const struct ast *condition;
    struct snippet_list using;
    const struct ast *where; /* Of the query, when every joined row must pass it. The caller still applies it. */
};
struct op *join_inputs(const struct step_binding *step, const struct join_clause *clause);

/* UNION ALL. places[i] is where inputs[i] is written. */
struct op *union_by_position(const struct step_binding *step, struct op **inputs, const struct pos *places,
                             size_t count);

/* A key without a tree did not parse; the others are still checked. */
struct op *sort_rows(const struct step_binding *step, const struct ast_sort_key *keys, size_t count);
struct op *limit_rows(const struct step_binding *step, int64_t most);
