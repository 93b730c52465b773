/* What lower.c (FROM, WITH, UNION, LIMIT) and lower_select.c (SELECT, WHERE, GROUP BY, ORDER BY) share. */
#pragma once

#include "engine/sql/query.h"

/* The kinds of step that a query's clauses count as. */
enum clause { CLAUSE_FILTER, CLAUSE_SELECT, CLAUSE_AGGREGATE, CLAUSE_JOIN, CLAUSE_UNION, CLAUSE_SORT, CLAUSE_LIMIT };

struct lowering {
    const struct step_binding *stream;
    struct arena *arena;
    struct diagnostics *diagnostics;
    size_t counts[CLAUSE_LIMIT + 1];
    struct snippet_list ids;   /* Those that no stateful step has taken yet. */
    struct named_query *named; /* The innermost that is in scope. */
};

/* The binding of the next step of this kind. `stateful` is whether it will have state. */
struct step_binding clause_step(struct lowering *lowering, enum clause clause, bool stateful, struct op *input,
                                struct pos pos);

/* Each gives NULL after a diagnostic. */

/* `where` is a condition that the enclosing query will apply to these rows, or NULL. */
struct op *lower_relation(struct lowering *lowering, const struct relation *relation, const struct ast *where);
/* With the ORDER BY that follows it, which may have no keys. */
struct op *lower_select(struct lowering *lowering, const struct relation *relation, struct order order);
struct op *lower_distinct(struct lowering *lowering, struct op *input, struct pos pos);
/* For keys that read nothing but the columns of `input`. */
struct op *lower_sort(struct lowering *lowering, struct op *input, struct order order);
