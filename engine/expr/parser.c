/* The cursor, and the grammar's operators from the loosest to the tightest. */
#include "engine/expr/parser.h"

#include "core/text/ddl.h"
#include "core/text/number_text.h"
#include "core/text/sql_quoting.h"
#include "core/time/interval_text.h"

#include <strings.h>

bool parser_open(struct parser *parser, struct snippet source, struct arena *arena, struct error *err) {
    source = sql_quote_variables(source, SQL_SPARK, arena);
    source.text = arena_strdup(arena, source.text); /* Nodes keep views of it. */
    *parser = (struct parser){.source = source, .token = lex(source, arena, err), .arena = arena, .err = err};
    parser->whole = "expression";
    return parser->token != NULL;
}

bool token_is(const struct token *token, const char *text) {
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) && strcasecmp(token->text.data, text) == 0;
}

bool token_is_any(const struct token *token, const char *const *words) {
    while (*words && !token_is(token, *words)) words++;
    return *words != NULL;
}

bool parser_accept(struct parser *parser, const char *text) {
    if (!token_is(parser->token, text)) return false;
    parser->token++;
    return true;
}

struct pos parser_pos(const struct parser *parser, const struct token *token) {
    return snippet_pos(parser->source, token->start);
}

void *parser_fail(struct parser *parser, const struct token *at, const char *format, ...) {
    error_at(parser->err, parser_pos(parser, at), "%s", ARENA_FORMAT(parser->arena, format));
    return NULL;
}

/* As in window(ts, 5 minutes). */
static bool is_bare_duration(const struct parser *parser) {
    const struct token *unit = parser->token;
    size_t start = unit->start;
    while (start && (parser->source.text[start - 1] == ' ' || is_digit(parser->source.text[start - 1]))) start--;
    struct interval interval;
    struct error ignored;
    return unit->kind == TOKEN_WORD && interval_parse((struct str){parser->source.text + start, unit->end - start},
                                                      (struct pos){0}, &interval, &ignored);
}

void *parser_unexpected(struct parser *parser, const char *wanted) {
    const struct token *token = parser->token;
    if (token->kind == TOKEN_END)
        return parser_fail(parser, token, "expected %s, but the %s ends", wanted, parser->whole);
    if (token_is(token, "&") && token->start && parser->source.text[token->start - 1] == '&')
        return parser_fail(parser, token, "SQL writes AND for &&");
    if (is_bare_duration(parser))
        return parser_fail(parser, token, "a duration stands in quotes, as in '5 minutes', or after INTERVAL");
    const char *quote = token->kind == TOKEN_STRING ? "" : "'";
    return parser_fail(parser, token, "expected %s, found %s%.60s%s", wanted, quote,
                       snippet_shown(parser->source, token->start, token->end, parser->arena), quote);
}

bool parser_expect(struct parser *parser, const char *text) {
    return parser_accept(parser, text) || parser_unexpected(parser, arena_printf(parser->arena, "'%s'", text));
}

bool parser_close_list(struct parser *parser) {
    return parser_accept(parser, ")") || parser_unexpected(parser, "',' or ')'");
}

bool parser_refuse_subquery(struct parser *parser) {
    const struct token *token = parser->token;
    if (!token_is_any(token, WORDS("SELECT", "WITH")) || (token[1].kind == TOKEN_SYMBOL && !token_is(token + 1, "*")))
        return true;
    return parser_fail(parser, token,
                       "a subquery is not supported in an expression; use a join, of type left_semi for IN or EXISTS");
}

static const struct ast *too_deep(struct parser *parser, const struct token *at) {
    return parser_fail(
        parser, at,
        "this expression is nested more than %d levels deep; split it into steps, or use IN for a long list",
        AST_MAX_DEPTH);
}

/* Binding repeats the first argument in several comparisons. */
static size_t uses_of_first_argument(const struct ast *node) {
    if (ast_is_call(node, "between")) return 2;
    return ast_is_call(node, "decode") ? node->arg_count / 2 + 1 : 1;
}

bool ast_measure(struct ast *node) {
    node->depth = node->weight = 1;
    for (size_t i = 0; i < node->arg_count; i++) {
        node->depth = MAX(node->depth, node->args[i]->depth + 1);
        node->weight += node->args[i]->weight * (i == 0 ? uses_of_first_argument(node) : 1);
    }
    return node->depth <= AST_MAX_DEPTH && node->weight <= AST_MAX_WEIGHT;
}

const struct ast *parser_node(struct parser *parser, const struct token *first, struct ast node) {
    for (size_t i = 0; i < node.arg_count; i++)
        if (!node.args[i]) return NULL;
    if (!ast_measure(&node))
        return node.depth > AST_MAX_DEPTH
                   ? too_deep(parser, first)
                   : parser_fail(parser, first, "this expression is too large; split it into steps");
    if (!node.pos.line) node.pos = parser_pos(parser, first);
    size_t start = first->start, end = parser->token[-1].end;
    node.has_secret = snippet_has_secret(parser->source, start, end);
    node.text = node.has_secret ? str_of(snippet_shown(parser->source, start, end, parser->arena))
                                : (struct str){parser->source.text + start, end - start};
    if (node.arg_count) node.args = arena_copy(parser->arena, node.args, node.arg_count * sizeof(const struct ast *));
    return arena_copy(parser->arena, &node, sizeof node);
}

bool parser_add_argument(struct parser *parser, struct ast *node, const struct ast *argument) {
    if (argument) ARENA_PUSH(parser->arena, node->args, node->arg_count, argument);
    return argument != NULL;
}

const char *parse_name(struct parser *parser) {
    if (token_is_name(parser->token)) return parser->token++->text.data;
    return parser_unexpected(parser, "a name");
}

const struct type *parse_type(struct parser *parser) {
    size_t offset = parser->token->start;
    const struct type *type = ddl_parse_type_at(parser->source, &offset, parser->arena, parser->err);
    while (type && parser->token->kind != TOKEN_END && parser->token->start < offset) parser->token++;
    return type;
}

static const struct ast *parse_case(struct parser *parser) {
    const struct token *first = parser->token++;
    const struct ast *subject = NULL;
    if (!token_is(parser->token, "WHEN") && !(subject = parse_expression(parser))) return NULL;
    struct ast node = {.kind = AST_CALL, .name = "case"};
    if (!parser_expect(parser, "WHEN")) return NULL;
    do {
        const struct token *when = parser->token;
        const struct ast *condition = parse_expression(parser);
        if (subject) condition = CALL_NODE(parser, when, "=", subject, condition);
        if (!parser_add_argument(parser, &node, condition) || !parser_expect(parser, "THEN") ||
            !parser_add_argument(parser, &node, parse_expression(parser)))
            return NULL;
    } while (parser_accept(parser, "WHEN"));
    if (parser_accept(parser, "ELSE") && !parser_add_argument(parser, &node, parse_expression(parser))) return NULL;
    return parser_expect(parser, "END") ? parser_node(parser, first, node) : NULL;
}

static bool parse_list(struct parser *parser, struct ast *node);

/* The star itself has been read. */
static const struct ast *parse_star(struct parser *parser, const struct token *first, struct ast star) {
    const struct token *keyword = parser->token;
    if (token_is(keyword, "EXCEPT") && token_is(keyword + 1, "(")) {
        struct ast except = {.kind = AST_CALL, .name = "except"};
        parser->token++;
        star.except = parse_list(parser, &except) ? parser_node(parser, keyword, except) : NULL;
        if (!star.except) return NULL;
    }
    return parser_node(parser, first, star);
}

static const struct ast *parse_primary(struct parser *parser) {
    const struct token *first = parser->token;
    if (parser_at_literal(parser)) return parse_literal(parser);
    if (token_is(first, "(")) return parse_group(parser);
    if (parser_accept(parser, "*")) return parse_star(parser, first, (struct ast){.kind = AST_STAR});
    if (!token_is_name(first)) return parser_unexpected(parser, "a value");
    if (token_is(first, "CASE") && first[1].kind != TOKEN_END) return parse_case(parser);
    if (token_is(first + 1, "(")) return parse_call(parser);
    parser->token++;
    return parser_node(parser, first, (struct ast){.kind = AST_NAME, .name = first->text.data});
}

static const struct ast *parse_member(struct parser *parser, const struct token *first, const struct ast *owner) {
    if (parser_accept(parser, "*")) return parse_star(parser, first, (struct ast){.kind = AST_STAR, AST_ARGS(owner)});
    struct ast node = {.kind = AST_FIELD, .pos = parser_pos(parser, parser->token), AST_ARGS(owner)};
    node.name = parse_name(parser);
    return node.name ? parser_node(parser, first, node) : NULL;
}

static const struct ast *parse_postfix(struct parser *parser) {
    const struct token *first = parser->token;
    const struct ast *ast = parse_primary(parser);
    while (ast) {
        if (parser_accept(parser, ".")) {
            ast = parse_member(parser, first, ast);
        } else if (parser_accept(parser, "[")) {
            const struct ast *index = parse_expression(parser);
            ast = index && parser_expect(parser, "]") ? CALL_NODE(parser, first, "[]", ast, index) : NULL;
        } else if (parser_accept(parser, "::")) {
            struct ast node = {.kind = AST_CAST, .name = "cast", .type = parse_type(parser), AST_ARGS(ast)};
            ast = node.type ? parser_node(parser, first, node) : NULL;
        } else {
            break;
        }
    }
    return ast;
}

/* Every cycle of the grammar passes through here; a pair of brackets does so twice. */
static const struct ast *nested(struct parser *parser, const struct ast *(*parse)(struct parser *)) {
    if (parser->nesting > 2 * AST_MAX_DEPTH) return too_deep(parser, parser->token);
    parser->nesting++;
    const struct ast *ast = parse(parser);
    parser->nesting--;
    return ast;
}

static const struct ast *parse_unary(struct parser *parser) {
    const struct token *first = parser->token;
    const char *name = token_is(first, "-") ? "negative" : token_is(first, "+") ? "positive" : "~";
    if (!token_is_any(first, WORDS("-", "+", "~")) || parser_at_literal(parser)) return parse_postfix(parser);
    parser->token++;
    const struct ast *operand = nested(parser, parse_unary);
    return CALL_NODE(parser, first, name, operand);
}

static const struct binary_operator {
    const char *token, *name;
    int strength;
    bool negated;
} binary_operators[] = {
    {"*", "*", 7},           {"/", "/", 7},
    {"%", "%", 7},           {"div", "div", 7},
    {"+", "+", 6},           {"-", "-", 6},
    {"||", "concat", 6},     {"<<", "shiftleft", 5},
    {">>", "shiftright", 5}, {">>>", "shiftrightunsigned", 5},
    {"&", "&", 4},           {"^", "^", 3},
    {"|", "|", 2},           {"=", "=", 1},
    {"==", "=", 1},          {"<>", "=", 1, true},
    {"!=", "=", 1, true},    {"<=>", "<=>", 1},
    {"<", "<", 1},           {"<=", "<=", 1},
    {">", ">", 1},           {">=", ">=", 1},
    {"!>", "<=", 1},         {"!<", ">=", 1},
};

static const struct binary_operator *find_operator(const struct token *token) {
    for (size_t i = 0; i < COUNT_OF(binary_operators); i++)
        if (token_is(token, binary_operators[i].token)) return &binary_operators[i];
    return NULL;
}

static const struct ast *parse_binary(struct parser *parser, int least_strength) {
    const struct token *first = parser->token;
    const struct ast *left = parse_unary(parser);
    for (;;) {
        const struct binary_operator *found = left ? find_operator(parser->token) : NULL;
        if (!found || found->strength < least_strength) return left;
        struct pos pos = parser_pos(parser, parser->token++);
        const struct ast *right = parse_binary(parser, found->strength + 1);
        left = parser_node(parser, first,
                           (struct ast){.kind = AST_CALL, .name = found->name, .pos = pos, AST_ARGS(left, right)});
        if (found->negated) left = CALL_NODE(parser, first, "not", left);
    }
}

static const struct ast *parse_any_binary(struct parser *parser) { return parse_binary(parser, 1); }
const struct ast *parse_value(struct parser *parser) { return nested(parser, parse_any_binary); }

/* Adds "(a, b, ...)" to the node's arguments. */
static bool parse_list(struct parser *parser, struct ast *node) {
    if (!parser_expect(parser, "(") || !parser_refuse_subquery(parser)) return false;
    do {
        if (!parser_add_argument(parser, node, parse_expression(parser))) return false;
    } while (parser_accept(parser, ","));
    return parser_close_list(parser);
}

static const struct ast *negate_if(struct parser *parser, const struct token *first, bool negated,
                                   const struct ast *ast) {
    return negated ? CALL_NODE(parser, first, "not", ast) : ast;
}

static const struct ast *parse_is(struct parser *parser, const struct token *first, const struct ast *subject) {
    bool negated = parser_accept(parser, "NOT");
    if (parser_accept(parser, "NULL") || parser_accept(parser, "UNKNOWN"))
        return CALL_NODE(parser, first, negated ? "isnotnull" : "isnull", subject);
    const struct ast *other = NULL;
    if (token_is_any(parser->token, WORDS("TRUE", "FALSE"))) {
        other = parse_literal(parser);
    } else if (parser_accept(parser, "DISTINCT")) {
        other = parser_expect(parser, "FROM") ? parse_value(parser) : NULL;
        negated = !negated;
    } else {
        parser_unexpected(parser, "NULL, TRUE, FALSE or DISTINCT FROM");
    }
    return negate_if(parser, first, negated, CALL_NODE(parser, first, "<=>", subject, other));
}

static const struct ast *parse_like(struct parser *parser, const struct token *first, const struct ast *subject,
                                    bool negated) {
    const char *name = token_is(parser->token++, "LIKE") ? "like" : "ilike";
    if (token_is_any(parser->token, WORDS("ANY", "SOME", "ALL")) && token_is(parser->token + 1, "(")) {
        const char *joiner = token_is(parser->token++, "ALL") ? "and" : "or";
        struct ast patterns = {0};
        if (!parse_list(parser, &patterns)) return NULL;
        const struct ast *all = NULL;
        for (size_t i = 0; i < patterns.arg_count && (all || i == 0); i++) {
            const struct ast *one =
                negate_if(parser, first, negated, CALL_NODE(parser, first, name, subject, patterns.args[i]));
            all = all ? CALL_NODE(parser, first, joiner, all, one) : one;
        }
        return all;
    }
    const struct ast *pattern = parse_value(parser);
    if (!pattern || !parser_accept(parser, "ESCAPE"))
        return negate_if(parser, first, negated, CALL_NODE(parser, first, name, subject, pattern));
    const struct ast *escape = parse_value(parser);
    return negate_if(parser, first, negated, CALL_NODE(parser, first, name, subject, pattern, escape));
}

static const struct ast *parse_predicate(struct parser *parser) {
    const struct token *first = parser->token;
    const struct ast *subject = parse_value(parser);
    if (!subject) return NULL;
    if (parser_accept(parser, "IS")) return parse_is(parser, first, subject);
    bool negated = token_is_any(parser->token, WORDS("NOT", "!"));
    if (!token_is_any(parser->token + negated, WORDS("BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP")))
        return subject;
    parser->token += negated;
    if (token_is_any(parser->token, WORDS("LIKE", "ILIKE"))) return parse_like(parser, first, subject, negated);
    const struct ast *test = NULL;
    if (parser_accept(parser, "BETWEEN")) {
        const struct ast *low = parse_value(parser);
        const struct ast *high = low && parser_expect(parser, "AND") ? parse_value(parser) : NULL;
        test = CALL_NODE(parser, first, "between", subject, low, high);
    } else if (parser_accept(parser, "IN")) {
        struct ast node = {.kind = AST_CALL, .name = "in"};
        ARENA_PUSH(parser->arena, node.args, node.arg_count, subject);
        test = parse_list(parser, &node) ? parser_node(parser, first, node) : NULL;
    } else {
        parser->token++;
        const struct ast *pattern = parse_value(parser);
        test = CALL_NODE(parser, first, "rlike", subject, pattern);
    }
    return negate_if(parser, first, negated, test);
}

static const struct ast *parse_not(struct parser *parser) {
    const struct token *first = parser->token;
    if (!parser_accept(parser, "NOT") && !parser_accept(parser, "!")) return parse_predicate(parser);
    return negate_if(parser, first, true, nested(parser, parse_not));
}

static const struct ast *parse_chain(struct parser *parser, const char *joiner,
                                     const struct ast *(*parse_operand)(struct parser *)) {
    const struct token *first = parser->token;
    const struct ast *left = parse_operand(parser);
    while (left && parser_accept(parser, joiner)) {
        const struct ast *right = parse_operand(parser);
        left = CALL_NODE(parser, first, joiner, left, right);
    }
    return left;
}

static const struct ast *parse_and(struct parser *parser) { return parse_chain(parser, "and", parse_not); }

static const struct ast *parse_or(struct parser *parser) { return parse_chain(parser, "or", parse_and); }
const struct ast *parse_expression(struct parser *parser) { return nested(parser, parse_or); }

bool parse_aliases(struct parser *parser, struct ast_item *item, bool several) {
    do {
        const char *alias = parse_name(parser);
        if (!alias) return false;
        ARENA_PUSH(parser->arena, item->aliases, item->alias_count, alias);
    } while (several && parser_accept(parser, ","));
    return true;
}

bool parse_item(struct parser *parser, struct ast_item *item) {
    *item = (struct ast_item){.ast = parse_expression(parser)};
    if (!item->ast) return false;
    bool announced = parser_accept(parser, "AS");
    bool clause_follows =
        token_is_any(parser->token, WORDS("FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION"));
    if (!announced && (!token_is_name(parser->token) || clause_follows)) return true;
    bool several = announced && parser_accept(parser, "(");
    return parse_aliases(parser, item, several) && (!several || parser_expect(parser, ")"));
}

bool parse_sort_key(struct parser *parser, struct ast_sort_key *key) {
    *key = (struct ast_sort_key){.ast = parse_expression(parser)};
    if (!key->ast) return false;
    key->descending = !parser_accept(parser, "ASC") && parser_accept(parser, "DESC");
    key->nulls_first = !key->descending;
    if (!parser_accept(parser, "NULLS")) return true;
    key->nulls_first = parser_accept(parser, "FIRST");
    return key->nulls_first || parser_accept(parser, "LAST") || parser_unexpected(parser, "FIRST or LAST");
}

static bool expect_end(struct parser *parser) {
    return parser->token->kind == TOKEN_END || parser_unexpected(parser, "an operator or the end of the expression");
}

const struct ast *ast_parse(struct snippet text, struct arena *arena, struct error *err) {
    struct parser parser;
    const struct ast *ast = parser_open(&parser, text, arena, err) ? parse_expression(&parser) : NULL;
    return ast && expect_end(&parser) ? ast : NULL;
}

bool ast_parse_item(struct snippet text, struct arena *arena, struct ast_item *item, struct error *err) {
    struct parser parser;
    return parser_open(&parser, text, arena, err) && parse_item(&parser, item) && expect_end(&parser);
}

bool ast_parse_sort_key(struct snippet text, struct arena *arena, struct ast_sort_key *key, struct error *err) {
    struct parser parser;
    return parser_open(&parser, text, arena, err) && parse_sort_key(&parser, key) && expect_end(&parser);
}
