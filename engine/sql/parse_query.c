/* The grammar of queries, over that of expressions. */
#include "engine/expr/parser.h"
#include "engine/sql/query.h"

/* Lowering recurses over the tree, so these bound its stack. */
#define MOST_RELATIONS 1000
#define MOST_NESTED_QUERIES 50

struct query_parser {
    struct parser base;
    int relation_count, depth;
};

static const struct {
    const char *word, *next, *problem;
} refused_clauses[] = {
    {"INTERSECT", NULL, "INTERSECT is not supported on a stream; use a LEFT SEMI JOIN"},
    {"EXCEPT", NULL, "EXCEPT is not supported on a stream; to leave out a table's rows, use a LEFT ANTI JOIN"},
    {"MINUS", NULL, "MINUS is not supported on a stream; to leave out a table's rows, use a LEFT ANTI JOIN"},
    {"OFFSET", NULL, "OFFSET is not supported on a stream; remove it"},
    {"TABLESAMPLE", NULL, "TABLESAMPLE is not supported on a stream; write WHERE rand() < 0.1 for a tenth of the rows"},
    {"PIVOT", NULL, "PIVOT is not supported; write a column such as sum(x) FILTER (WHERE k = 'a') for each value"},
    {"UNPIVOT", NULL, "UNPIVOT is not supported; write LATERAL VIEW explode(map('a', a, 'b', b)) v AS name, value"},
    {"QUALIFY", NULL, "QUALIFY is not supported on a stream; a `deduplicate` step keeps the first row of each key"},
    {"WINDOW", NULL, "a WINDOW clause is not supported on a stream; GROUP BY window(...) or session_window(...)"},
    {"WATERMARK", NULL, "a query cannot declare a watermark; give the source `watermark: {column: ..., delay: ...}`"},
    {"SORT", "BY", "SORT BY orders the partitions of a cluster; use ORDER BY, for a sink with `mode: complete`"},
    {"CLUSTER", "BY", "CLUSTER BY spreads rows over a cluster; remove it"},
    {"DISTRIBUTE", "BY", "DISTRIBUTE BY spreads rows over a cluster; remove it"},
    {"GROUPING", "SETS", "GROUPING SETS are not supported on a stream; write a stream for each set of keys"},
    {"WITH", "ROLLUP", "ROLLUP is not supported; write a stream for each set of keys"},
    {"WITH", "CUBE", "CUBE is not supported; write a stream for each set of keys"},
    {"ROLLUP", "(", "ROLLUP is not supported; write a stream for each set of keys"},
    {"CUBE", "(", "CUBE is not supported; write a stream for each set of keys"},
};

static const struct relation *parse_query(struct query_parser *query);
static const struct relation *parse_joins(struct query_parser *query);

static struct pos next_pos(const struct parser *parser) { return parser_pos(parser, parser->token); }

static void *fail_here(struct parser *parser, const char *problem) {
    return parser_fail(parser, parser->token, "%s", problem);
}

static const char *refusal_at(const struct token *token) {
    for (size_t i = 0; i < COUNT_OF(refused_clauses); i++)
        if (token_is(token, refused_clauses[i].word) &&
            (!refused_clauses[i].next || token_is(token + 1, refused_clauses[i].next)))
            return refused_clauses[i].problem;
    return NULL;
}

static bool unexpected(struct parser *parser, const char *wanted) {
    const char *problem = refusal_at(parser->token);
    return problem ? fail_here(parser, problem) : parser_unexpected(parser, wanted);
}

static bool close_bracket(struct parser *parser) { return parser_accept(parser, ")") || unexpected(parser, "')'"); }

static void add_input(struct query_parser *query, struct relation *relation, const struct relation *input) {
    ARENA_PUSH(query->base.arena, relation->inputs, relation->input_count, input);
}

static struct relation *new_relation(struct query_parser *query, enum relation_kind kind,
                                     const struct relation *input) {
    struct relation *relation = ARENA_NEW(query->base.arena, struct relation);
    *relation = (struct relation){.kind = kind, .pos = next_pos(&query->base), .name = snippet_of("")};
    if (input) add_input(query, relation, input);
    query->relation_count++;
    return relation;
}

static bool has_room(struct query_parser *query) {
    return (query->relation_count <= MOST_RELATIONS && query->depth <= MOST_NESTED_QUERIES) ||
           fail_here(&query->base, "this query is too large or too deeply nested; split it into several streams");
}

static bool parse_placed_name(struct parser *parser, struct snippet *name) {
    const struct pos *where = parser->source.where ? parser->source.where + parser->token->start : NULL;
    *name = (struct snippet){parse_name(parser), where};
    return name->text != NULL;
}

/* "(a, b, ...)" */
static bool parse_names(struct parser *parser, struct snippet_list *list) {
    struct snippet *names = NULL;
    if (!parser_expect(parser, "(")) return false;
    do {
        struct snippet name;
        if (!parse_placed_name(parser, &name)) return false;
        ARENA_PUSH(parser->arena, names, list->count, name);
    } while (parser_accept(parser, ","));
    list->items = names;
    return parser_close_list(parser);
}

/* ---- FROM ---- */

static bool at_alias(const struct token *token) {
    if (token->kind != TOKEN_WORD) return token->kind == TOKEN_NAME;
    return !refusal_at(token) &&
           !token_is_any(token, WORDS("WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "JOIN", "INNER", "CROSS",
                                      "LEFT", "RIGHT", "FULL", "SEMI", "ANTI", "NATURAL", "ON", "USING", "LATERAL"));
}

/* Whether the bracket at `token` holds a query rather than joins. */
static bool opens_query(const struct token *token) {
    for (int level = 0; token_is(++token, "(") && level < MOST_NESTED_QUERIES; level++) {
        const struct token *after = token + 1;
        for (int depth = 1; depth && after->kind != TOKEN_END; after++)
            depth += token_is(after, "(") - token_is(after, ")");
        if (!token_is(after, ")")) return token_is_any(after, WORDS("UNION", "ORDER", "LIMIT", "EXCEPT", "INTERSECT"));
    }
    return token_is_any(token, WORDS("SELECT", "WITH", "VALUES"));
}

static const struct relation *parse_bracketed(struct query_parser *query,
                                              const struct relation *(*parse)(struct query_parser *)) {
    query->depth++;
    const struct relation *inner = has_room(query) && parser_expect(&query->base, "(") ? parse(query) : NULL;
    query->depth--;
    return inner && close_bracket(&query->base) ? inner : NULL;
}

static const struct relation *parse_named(struct query_parser *query) {
    struct parser *parser = &query->base;
    if (token_is(parser->token, "VALUES") && token_is(parser->token + 1, "("))
        return fail_here(parser, "VALUES is not supported; put the rows in a file, and declare it under `tables`");
    struct relation *named = new_relation(query, RELATION_NAME, NULL);
    if (!token_is_name(parser->token)) return parser_unexpected(parser, "the name of a source, table or stream");
    parse_placed_name(parser, &named->name);
    const char *problem = NULL;
    if (token_is(parser->token, "."))
        problem = "there are no catalogs or databases; declare it under `sources` or `tables`, and use that name";
    else if (token_is(parser->token, "-"))
        problem = "a name with a hyphen goes in `backquotes`";
    else if (token_is(parser->token - 1, "STREAM") && token_is(parser->token, "("))
        problem = "whatever is under `sources` is a stream already; write its name alone";
    else if (token_is(parser->token, "("))
        problem = "FROM takes no function; name a source or a table, or write LATERAL VIEW explode(...) after one";
    return problem ? parser_fail(parser, parser->token - 1, "%s", problem) : named;
}

static const struct relation *parse_aliased(struct query_parser *query) {
    struct parser *parser = &query->base;
    if (!has_room(query)) return NULL;
    if (token_is(parser->token, "LATERAL"))
        return fail_here(parser,
                         "only LATERAL VIEW is supported, as in FROM orders LATERAL VIEW explode(items) v AS item");
    bool bracketed = token_is(parser->token, "("), subquery = bracketed && opens_query(parser->token);
    struct pos pos = next_pos(parser);
    const struct relation *input =
        bracketed ? parse_bracketed(query, subquery ? parse_query : parse_joins) : parse_named(query);
    if (!input) return NULL;
    bool named = parser_accept(parser, "AS") || at_alias(parser->token);
    if (!named && !subquery) return input;
    struct relation *alias = new_relation(query, RELATION_ALIAS, input);
    alias->pos = pos;
    if (!named) return alias;
    if (!parse_placed_name(parser, &alias->name)) return NULL;
    return !token_is(parser->token, "(") || parse_names(parser, &alias->columns) ? alias : NULL;
}

static enum join_kind parse_join_kind(struct parser *parser) {
    bool left = parser_accept(parser, "LEFT");
    if (parser_accept(parser, "SEMI")) return JOIN_LEFT_SEMI;
    if (parser_accept(parser, "ANTI")) return JOIN_LEFT_ANTI;
    enum join_kind kind = left                             ? JOIN_LEFT_OUTER
                          : parser_accept(parser, "RIGHT") ? JOIN_RIGHT_OUTER
                          : parser_accept(parser, "FULL")  ? JOIN_FULL_OUTER
                                                           : JOIN_INNER;
    if (token_is_any(parser->token, kind == JOIN_INNER ? WORDS("INNER", "CROSS") : WORDS("OUTER"))) parser->token++;
    return kind;
}

static struct relation *new_join(struct query_parser *query, const struct relation *left) {
    struct relation *join = new_relation(query, RELATION_JOIN, left);
    join->join.kind_pos = join->join.condition_pos = join->pos;
    return join;
}

static const struct relation *parse_join(struct query_parser *query, const struct relation *left) {
    struct parser *parser = &query->base;
    struct relation *join = new_join(query, left);
    join->natural = parser_accept(parser, "NATURAL");
    join->join.kind = parse_join_kind(parser);
    const struct relation *right = parser_expect(parser, "JOIN") ? parse_aliased(query) : NULL;
    if (!right) return NULL;
    add_input(query, join, right);
    if (join->natural) return join;
    if (parser_accept(parser, "USING")) return parse_names(parser, &join->join.using) ? join : NULL;
    if (!parser_accept(parser, "ON")) return join;
    join->join.condition_pos = next_pos(parser);
    join->join.condition = parse_expression(parser);
    return join->join.condition ? join : NULL;
}

static const struct relation *parse_joins(struct query_parser *query) {
    const struct relation *left = parse_aliased(query);
    while (left && token_is_any(query->base.token,
                                WORDS("JOIN", "INNER", "CROSS", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI", "NATURAL")))
        left = parse_join(query, left);
    return left;
}

/* LATERAL VIEW [OUTER] generator(...) view [[AS] column, ...] */
static const struct relation *parse_lateral_view(struct query_parser *query, const struct relation *input) {
    struct parser *parser = &query->base;
    struct relation *view = new_relation(query, RELATION_LATERAL, input);
    parser->token++;
    if (!has_room(query) || !parser_expect(parser, "VIEW")) return NULL;
    bool outer = parser_accept(parser, "OUTER");
    const struct ast *written = parse_value(parser);
    if (!written) return NULL;
    struct ast *call = arena_copy(parser->arena, written, sizeof(*written));
    if (outer && (ast_is_call(call, "explode") || ast_is_call(call, "posexplode")))
        call->name = arena_printf(parser->arena, "%s_outer", call->name);
    view->generator.ast = call;
    if (!token_is(parser->token, "AS") && !parse_placed_name(parser, &view->name)) return NULL;
    if (!parser_accept(parser, "AS") && !at_alias(parser->token)) return view;
    return parse_aliases(parser, &view->generator, true) ? view : NULL;
}

static const struct relation *parse_from(struct query_parser *query) {
    const struct relation *from = parse_joins(query);
    while (from && token_is(query->base.token, ",")) {
        struct relation *join = new_join(query, from);
        query->base.token++;
        const struct relation *right = parse_joins(query);
        add_input(query, join, right);
        from = right ? join : NULL;
    }
    while (from && token_is(query->base.token, "LATERAL")) from = parse_lateral_view(query, from);
    return from;
}

/* ---- SELECT ---- */

static bool parse_entries(struct parser *parser, struct ast_items *entries) {
    do {
        struct ast_item item;
        if (token_is(parser->token, "FROM")) return parser_unexpected(parser, "a column");
        if (!parse_item(parser, &item)) return false;
        ARENA_PUSH(parser->arena, entries->items, entries->count, item);
    } while (parser_accept(parser, ","));
    return true;
}

static bool parse_group_by(struct parser *parser, struct select_clauses *select) {
    if (!token_is(parser->token, "GROUP")) return true;
    select->group_pos = parser_pos(parser, parser->token++);
    if (!parser_expect(parser, "BY")) return false;
    do {
        if (refusal_at(parser->token) && token_is_any(parser->token, WORDS("GROUPING", "ROLLUP", "CUBE")))
            return unexpected(parser, "a key");
        const struct ast *key = parse_expression(parser);
        if (!key) return false;
        ARENA_PUSH(parser->arena, select->keys, select->key_count, key);
    } while (parser_accept(parser, ","));
    return true;
}

static bool parse_condition(struct parser *parser, const char *keyword, const struct ast **condition) {
    if (!parser_accept(parser, keyword)) return true;
    *condition = parse_expression(parser);
    return *condition != NULL;
}

static const struct relation *parse_select(struct query_parser *query) {
    struct parser *parser = &query->base;
    if (token_is(parser->token, "(")) return parse_bracketed(query, parse_query);
    struct relation *relation = new_relation(query, RELATION_SELECT, NULL);
    struct select_clauses *select = &relation->select;
    if (token_is_any(parser->token, WORDS("INSERT", "CREATE", "MERGE", "UPDATE", "DELETE", "DROP", "ALTER")))
        return fail_here(parser,
                         "a stream's `sql` is one query, which starts with SELECT or WITH; a sink writes its rows");
    if (!parser_accept(parser, "SELECT")) return parser_unexpected(parser, "SELECT");
    relation->distinct = parser_accept(parser, "DISTINCT");
    if (!relation->distinct && token_is(parser->token, "ALL") && !token_is_any(parser->token + 1, WORDS(",", "FROM")))
        parser->token++;
    if (!parse_entries(parser, &select->entries)) return NULL;
    const struct relation *from =
        parser_accept(parser, "FROM") || parser_unexpected(parser, "',' or FROM") ? parse_from(query) : NULL;
    if (!from) return NULL;
    add_input(query, relation, from);
    select->where_pos = next_pos(parser);
    bool good = parse_condition(parser, "WHERE", &select->where) && parse_group_by(parser, select) &&
                parse_condition(parser, "HAVING", &select->having);
    return good ? relation : NULL;
}

/* ---- whole queries ---- */

/* A run of unions of one kind is one relation, so that it stores each distinct row once. */
static const struct relation *parse_unions(struct query_parser *query) {
    struct parser *parser = &query->base;
    const struct relation *left = parse_select(query);
    struct relation *run = NULL;
    while (left && token_is(parser->token, "UNION")) {
        bool distinct = !token_is(parser->token + 1, "ALL");
        if (!run || run->distinct != distinct) left = run = new_relation(query, RELATION_UNION, left);
        run->distinct = distinct;
        parser->token += 1 + token_is_any(parser->token + 1, WORDS("ALL", "DISTINCT"));
        const struct relation *right = parse_select(query);
        if (!right) return NULL;
        add_input(query, run, right);
    }
    return left;
}

static const struct relation *parse_order_by(struct query_parser *query, const struct relation *input) {
    struct parser *parser = &query->base;
    if (!token_is(parser->token, "ORDER")) return input;
    struct relation *sort = new_relation(query, RELATION_SORT, input);
    sort->order.pos = parser_pos(parser, parser->token++);
    if (!parser_expect(parser, "BY")) return NULL;
    do {
        struct ast_sort_key key;
        if (!parse_sort_key(parser, &key)) return NULL;
        ARENA_PUSH(parser->arena, sort->order.keys, sort->order.count, key);
    } while (parser_accept(parser, ","));
    return sort;
}

static const struct relation *parse_limit(struct query_parser *query, const struct relation *input) {
    struct parser *parser = &query->base;
    if (!token_is(parser->token, "LIMIT")) return input;
    struct relation *limit = new_relation(query, RELATION_LIMIT, input);
    parser->token++;
    if (parser_accept(parser, "ALL")) return input;
    limit->limit = parse_expression(parser);
    return limit->limit ? limit : NULL;
}

/* name [(columns)] [AS] (query) */
static const struct relation *parse_named_query(struct query_parser *query) {
    struct parser *parser = &query->base;
    struct relation *alias = new_relation(query, RELATION_ALIAS, NULL);
    if (!parse_placed_name(parser, &alias->name)) return NULL;
    if (token_is(parser->token, "(") && !opens_query(parser->token) && !parse_names(parser, &alias->columns))
        return NULL;
    parser_accept(parser, "AS");
    add_input(query, alias, parse_bracketed(query, parse_query));
    return alias->inputs[0] ? alias : NULL;
}

static const struct relation *parse_body(struct query_parser *query) {
    const struct relation *body = parse_unions(query);
    if (body) body = parse_order_by(query, body);
    return body ? parse_limit(query, body) : NULL;
}

static const struct relation *parse_query(struct query_parser *query) {
    struct parser *parser = &query->base;
    if (!token_is(parser->token, "WITH")) return parse_body(query);
    struct relation *with = new_relation(query, RELATION_WITH, NULL);
    parser->token++;
    if (token_is(parser->token, "RECURSIVE") && !token_is_any(parser->token + 1, WORDS("AS", "(")))
        return fail_here(parser, "WITH RECURSIVE is not supported on a stream; write one join for each level");
    do {
        const struct relation *named = parse_named_query(query);
        if (!named) return NULL;
        add_input(query, with, named);
    } while (parser_accept(parser, ","));
    const struct relation *body = parse_body(query);
    add_input(query, with, body);
    return body ? with : NULL;
}

const struct relation *query_parse(struct snippet text, struct arena *arena, struct error *err) {
    struct query_parser query = {0};
    struct parser *parser = &query.base;
    if (!parser_open(parser, text, arena, err)) return NULL;
    parser->whole = "query";
    const struct relation *relation = parse_query(&query);
    if (!relation) return NULL;
    while (parser_accept(parser, ";")) continue;
    return parser->token->kind == TOKEN_END || unexpected(parser, "the end of the query") ? relation : NULL;
}
