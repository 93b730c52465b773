/* Calls and brackets, with the functions to which SQL gives a syntax of their own. */
#include "engine/expr/parser.h"

#include <ctype.h>

/* The HOUR of extract(HOUR FROM ts), as a string. */
static bool add_word(struct parser *parser, struct ast *node) {
    const struct token *word = parser->token++;
    return parser_add_argument(parser, node, parser_string(parser, word, word->text));
}

static bool at_lambda(const struct token *token) {
    if (!token_is(token, "(")) return token->kind != TOKEN_END && token_is(token + 1, "->");
    do {
        if (!token_is_name(token + 1)) return false;
        token += 2;
    } while (token_is(token, ","));
    return token_is(token, ")") && token_is(token + 1, "->");
}

static const struct ast *parse_lambda(struct parser *parser) {
    const struct token *first = parser->token;
    struct ast node = {.kind = AST_LAMBDA};
    bool bracketed = parser_accept(parser, "(");
    do {
        const struct token *token = parser->token;
        struct ast parameter = {.kind = AST_NAME, .name = parse_name(parser)};
        if (!parameter.name) return NULL;
        parser_add_argument(parser, &node, parser_node(parser, token, parameter));
    } while (parser_accept(parser, ","));
    parser->token += bracketed + 1;
    return parser_add_argument(parser, &node, parse_expression(parser)) ? parser_node(parser, first, node) : NULL;
}

/* A field of struct(...), which may be named: `x AS a` becomes the call "as"(x, 'a'). */
static const struct ast *parse_field(struct parser *parser) {
    const struct token *first = parser->token;
    const struct ast *value = parse_expression(parser);
    if (!value || !parser_accept(parser, "AS")) return value;
    const struct token *name = parser->token;
    if (!parse_name(parser)) return NULL;
    const struct ast *alias = parser_string(parser, name, name->text);
    return CALL_NODE(parser, first, "as", value, alias);
}

static bool add_next(struct parser *parser, struct ast *node) {
    if (ast_is_call(node, "struct")) return parser_add_argument(parser, node, parse_field(parser));
    return parser_add_argument(parser, node,
                               at_lambda(parser->token) ? parse_lambda(parser) : parse_expression(parser));
}

static bool add_remaining(struct parser *parser, struct ast *node) {
    while (parser_accept(parser, ","))
        if (!add_next(parser, node)) return false;
    return true;
}

/* Adds the value after `keyword`, if that is next. */
static bool add_after(struct parser *parser, struct ast *node, const char *keyword) {
    return !parser_accept(parser, keyword) || parser_add_argument(parser, node, parse_value(parser));
}

/* trim([BOTH | LEADING | TRAILING] [characters] FROM text), or plain arguments. */
static bool add_trim_arguments(struct parser *parser, struct ast *node) {
    const struct token *side = parser->token;
    if (token_is_any(side, WORDS("BOTH", "LEADING", "TRAILING")) && !token_is_any(side + 1, WORDS(")", ","))) {
        node->name = token_is(side, "BOTH") ? "trim" : token_is(side, "LEADING") ? "ltrim" : "rtrim";
        parser->token++;
    }
    return (token_is(parser->token, "FROM") || add_next(parser, node)) && add_after(parser, node, "FROM");
}

/* Whether the arguments from `token` on are three, of which the first is one word. */
static bool at_unit_and_two_more(const struct token *token) {
    if (token->kind != TOKEN_WORD || !token_is(token + 1, ",")) return false;
    int commas = 0;
    for (int depth = 0; depth >= 0 && token->kind != TOKEN_END; token++) {
        depth += token_is(token, "(") - token_is(token, ")");
        commas += depth == 0 && token_is(token, ",");
    }
    return commas == 2;
}

/* Reads the first argument, and those that keywords join to it. `name` is the function's token. */
static bool add_leading(struct parser *parser, const struct token *name, struct ast *node) {
    const struct token *token = parser->token;
    if (token_is(name, "trim")) return add_trim_arguments(parser, node);
    if (token_is(name, "extract") && token->kind != TOKEN_END && token_is(token + 1, "FROM"))
        return add_word(parser, node) && add_after(parser, node, "FROM");
    if (token_is(name, "position"))
        return parser_add_argument(parser, node, parse_value(parser)) && add_after(parser, node, "IN");
    if (token_is_any(name, WORDS("substring", "substr", "overlay")))
        return add_next(parser, node) && add_after(parser, node, "PLACING") && add_after(parser, node, "FROM") &&
               add_after(parser, node, "FOR");
    bool adds = token_is_any(name, WORDS("timestampadd", "dateadd", "date_add"));
    if ((adds || token_is_any(name, WORDS("timestampdiff", "datediff", "date_diff", "timediff"))) &&
        at_unit_and_two_more(token)) {
        node->name = adds ? "timestampadd" : "timestampdiff";
        return add_word(parser, node);
    }
    if (token_is_any(token, WORDS("DISTINCT", "ALL")) && !token_is_any(token + 1, WORDS(")", ",", ".")))
        node->distinct = token_is(parser->token++, "DISTINCT");
    return add_next(parser, node);
}

static void accept_null_treatment(struct parser *parser, struct ast *node) {
    if (!token_is_any(parser->token, WORDS("IGNORE", "RESPECT")) || !token_is(parser->token + 1, "NULLS")) return;
    node->ignore_nulls = token_is(parser->token, "IGNORE");
    parser->token += 2;
}

static bool parse_clauses(struct parser *parser, struct ast *node) {
    if (token_is(parser->token, "FILTER") && token_is(parser->token + 1, "(")) {
        parser->token += 2;
        if (!parser_expect(parser, "WHERE")) return false;
        node->filter = parse_expression(parser);
        if (!node->filter || !parser_expect(parser, ")")) return false;
    }
    accept_null_treatment(parser, node);
    if (!token_is(parser->token, "OVER") || parser->token[1].kind == TOKEN_END) return true;
    return parser_fail(parser, parser->token,
                       "OVER is not supported on a stream; aggregate by window(...) or session_window(...), or use "
                       "deduplicate to keep the first row of each key");
}

static const struct ast *parse_cast(struct parser *parser, const struct token *first, const char *name) {
    const struct ast *value = parse_expression(parser);
    const struct type *type = value && parser_expect(parser, "AS") ? parse_type(parser) : NULL;
    if (!type || !parser_expect(parser, ")")) return NULL;
    return parser_node(parser, first, (struct ast){.kind = AST_CAST, .name = name, .type = type, AST_ARGS(value)});
}

const struct ast *parse_call(struct parser *parser) {
    const struct token *first = parser->token;
    char *name = arena_strdup(parser->arena, first->text.data);
    for (char *c = name; *c; c++) *c = (char)tolower((unsigned char)*c);
    parser->token += 2;
    if (!parser_refuse_subquery(parser)) return NULL;
    if (token_is_any(first, WORDS("cast", "try_cast"))) return parse_cast(parser, first, name);
    struct ast node = {.kind = AST_CALL, .name = name};
    if (!token_is(parser->token, ")") && !(add_leading(parser, first, &node) && add_remaining(parser, &node)))
        return NULL;
    accept_null_treatment(parser, &node);
    return parser_close_list(parser) && parse_clauses(parser, &node) ? parser_node(parser, first, node) : NULL;
}

const struct ast *parse_group(struct parser *parser) {
    const struct token *first = parser->token++;
    struct ast node = {.kind = AST_CALL, .name = "struct"};
    if (!parser_refuse_subquery(parser) || !add_next(parser, &node) || !add_remaining(parser, &node)) return NULL;
    if (!parser_expect(parser, ")")) return NULL;
    return node.arg_count == 1 && !ast_is_call(node.args[0], "as") ? node.args[0] : parser_node(parser, first, node);
}
