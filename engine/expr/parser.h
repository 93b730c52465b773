/* A cursor over tokens, and the grammar of expressions. A parser of whole queries builds on these. */
#pragma once

#include "engine/expr/ast.h"
#include "engine/expr/lexer.h"

/* These bound every recursion over an expression, and the work that it can ask for. */
#define AST_MAX_DEPTH 500
#define AST_MAX_WEIGHT 200000

struct parser {
    struct snippet source;
    const struct token *token; /* The next one. It never moves past TOKEN_END. */
    struct arena *arena;
    struct error *err;
    int nesting;
    const char *whole; /* What messages call the source: "expression". */
};

bool parser_open(struct parser *parser, struct snippet source, struct arena *arena, struct error *err);

/* `text` is a symbol, or a keyword in any letter case. */
bool token_is(const struct token *token, const char *text);
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
bool token_is_any(const struct token *token, const char *const *words);
static inline bool token_is_name(const struct token *token) {
    return token->kind == TOKEN_WORD || token->kind == TOKEN_NAME;
}
/* Takes the next token if it is `text`. */
bool parser_accept(struct parser *parser, const char *text);
bool parser_expect(struct parser *parser, const char *text);
/* Expects the bracket after the last item of a list. */
bool parser_close_list(struct parser *parser);
/* These two set the error and return NULL, which a function that gives bool can return as false. */
PRINTF_LIKE(3) void *parser_fail(struct parser *parser, const struct token *at, const char *format, ...);
/* The message is "expected <wanted>, found <the next token>". */
void *parser_unexpected(struct parser *parser, const char *wanted);
struct pos parser_pos(const struct parser *parser, const struct token *token);

/* Each of these stops before the first token that cannot continue it. NULL or false is failure. */
const char *parse_name(struct parser *parser);
const struct ast *parse_expression(struct parser *parser);
/* One name, or with `several` a list of them with commas between. */
bool parse_aliases(struct parser *parser, struct ast_item *item, bool several);
bool parse_item(struct parser *parser, struct ast_item *item);
bool parse_sort_key(struct parser *parser, struct ast_sort_key *key);

/* Sets `depth` and `weight` from the node's arguments, and returns whether they are within the bounds. */
bool ast_measure(struct ast *node);

/* The rest is shared by the files of the expression grammar. */

/* An expression without AND, OR, NOT or a predicate such as IN. */
const struct ast *parse_value(struct parser *parser);
/* A name and an opening bracket are next. */
const struct ast *parse_call(struct parser *parser);
/* What is in brackets; the opening one is next. */
const struct ast *parse_group(struct parser *parser);
const struct type *parse_type(struct parser *parser);
bool parser_at_literal(const struct parser *parser);
const struct ast *parse_literal(struct parser *parser);
/* Fails when a subquery starts at the next token. */
bool parser_refuse_subquery(struct parser *parser);

/*
 * Copies `node` and its arguments as what was read from `first` up to the next token. An argument that is NULL has
 * failed, and makes the result NULL.
 */
const struct ast *parser_node(struct parser *parser, const struct token *first, struct ast node);
/* Appends to the arguments of `node`. False when `argument` is NULL, because parsing it failed. */
bool parser_add_argument(struct parser *parser, struct ast *node, const struct ast *argument);
const struct ast *parser_string(struct parser *parser, const struct token *first, struct str text);

#define AST_ARGS(...)                                                                                                  \
    .args = (const struct ast *[]){__VA_ARGS__},                                                                       \
    .arg_count = sizeof((const struct ast *[]){__VA_ARGS__}) / sizeof(const struct ast *)
#define CALL_NODE(parser, first, function, ...)                                                                        \
    parser_node(parser, first, (struct ast){.kind = AST_CALL, .name = (function), AST_ARGS(__VA_ARGS__)})
