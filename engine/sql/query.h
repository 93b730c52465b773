/* A Spark SQL query as it was written. README.md says how it becomes operators. */
#pragma once

#include "engine/operators/clauses.h"

enum relation_kind {
    RELATION_NAME,    /* `name`: a source, table or stream, or a query of an enclosing WITH */
    RELATION_ALIAS,   /* inputs[0] AS `name` (`columns`); the name is "" for a subquery without one */
    RELATION_JOIN,    /* inputs[0] and inputs[1], by `join` */
    RELATION_LATERAL, /* inputs[0] LATERAL VIEW `generator` `name` */
    RELATION_SELECT,  /* `select` FROM inputs[0] */
    RELATION_UNION,   /* Of all inputs; `distinct` unless it is UNION ALL */
    RELATION_SORT,    /* inputs[0] ORDER BY `order` */
    RELATION_LIMIT,   /* inputs[0] LIMIT `limit` */
    RELATION_WITH,    /* Every input but the last is an ALIAS that those after it may name */
};

struct select_clauses {
    struct ast_items entries;
    const struct ast *where, *having;
    const struct ast **keys; /* GROUP BY */
    size_t key_count;
    struct pos where_pos, group_pos; /* Without GROUP BY, `group_pos` has line 0. */
};

struct order {
    struct ast_sort_key *keys;
    size_t count;
    struct pos pos;
};

struct relation {
    enum relation_kind kind;
    struct pos pos;
    const struct relation **inputs;
    size_t input_count;
    struct snippet name;
    struct snippet_list columns;
    bool distinct, natural;
    struct join_clause join;
    struct ast_item generator;
    struct select_clauses select;
    struct order order;
    const struct ast *limit;
};

const struct relation *query_parse(struct snippet text, struct arena *arena, struct error *err);

/*
 * Binds the `sql` of the stream that `stream` stands for. `ids` replace those of its stateful steps, in order. NULL
 * after a diagnostic.
 */
struct op *query_bind(const struct step_binding *stream, struct snippet text, struct snippet_list ids);
