/* Expressions and queries go to Spark as they were written, but for the durations that only weir reads. */
#include "core/text/sql_quoting.h"
#include "core/time/interval_text.h"
#include "daemon/cli/export/job.h"
#include "engine/expr/lexer.h"

#include <strings.h>

static struct snippet quoted(struct job *job, const struct node *node) {
    return sql_quote_variables(node->scalar, SQL_SPARK, job->arena);
}

static const struct token *tokens_of(struct job *job, const struct node *node) {
    static const struct token none = {TOKEN_END};
    struct error ignored;
    const struct token *tokens = lex(quoted(job, node), job->arena, &ignored);
    return tokens ? tokens : &none;
}

static bool is(const struct token *token, const char *word) {
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) && strcasecmp(token->text.data, word) == 0;
}

static bool is_among(struct job *job, struct str word, const char *words) {
    return strcasestr(words, arena_printf(job->arena, " %.*s ", STR_ARGS(word))) != NULL;
}

static bool is_any(struct job *job, const struct token *token, const char *words) {
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) && is_among(job, token->text, words);
}

/* Whole numbers and whole words, with spaces between them. */
static bool spark_reads_duration(struct job *job, const char *text) {
    static const char words[] = " interval year years month months week weeks day days hour hours minute minutes second"
                                " seconds millisecond milliseconds microsecond microseconds ";
    for (const char *at = text + strspn(text, " "); *at; at += strspn(at, " ")) {
        struct str word = {at, strcspn(at, " ")};
        if (strspn(at, "+-0123456789") < word.length && !is_among(job, word, words)) return false;
        at += word.length;
    }
    return true;
}

/* NULL when it can stay. */
static const char *respelled_duration(struct job *job, const struct token *token) {
    struct interval interval;
    struct error ignored;
    if (spark_reads_duration(job, token->text.data) ||
        !interval_parse(token->text, (struct pos){0}, &interval, &ignored))
        return NULL;
    struct text_list parts = {0};
    if (interval.months) words_add(job, &parts, arena_printf(job->arena, "%d months", interval.months));
    if (interval.days) words_add(job, &parts, arena_printf(job->arena, "%d days", interval.days));
    if (interval.us || !parts.count) words_add(job, &parts, arena_strdup(job->arena, duration_text(interval.us).text));
    return py_joined(job, parts, " ");
}

static const char *respelled(struct job *job, const struct node *node) {
    const struct token *first = tokens_of(job, node);
    const char *text = quoted(job, node).text;
    struct buffer out = {.arena = job->arena};
    size_t copied = 0;
    int depth = 0, window_depth = -1;
    for (const struct token *token = first; token->kind != TOKEN_END; token++) {
        if (is_any(job, token, " window session_window ") && is(token + 1, "(")) window_depth = depth + 1;
        if (is(token, ")") && depth == window_depth) window_depth = -1;
        depth += is(token, "(") - is(token, ")");
        if (token->kind != TOKEN_STRING || token == first) continue;
        bool is_duration =
            is(token - 1, "INTERVAL") || (depth == window_depth && is_any(job, token - 1, " , THEN ELSE "));
        const char *duration = is_duration ? respelled_duration(job, token) : NULL;
        if (!duration) continue;
        buffer_printf(&out, "%.*s'%s'", (int)(token->start - copied), text + copied, duration);
        copied = token->end;
    }
    buffer_append_text(&out, text + copied);
    return buffer_text(&out);
}

const char *sql_value(struct job *job, const struct node *node) {
    if (node->kind == NODE_NULL) return "\"NULL\"";
    job->spells_variable |= node->written != NULL;
    const char *text = respelled(job, node);
    if (strcmp(text, quoted(job, node).text) == 0) return value_of_sql(job, node);
    return *plain_text(job, node) ? py_string(job, text) : "None";
}

const char *sql_column(struct job *job, const struct node *node) {
    return arena_printf(job->arena, "F.expr(%s)", sql_value(job, node));
}

const char *sql_name(struct job *job, const char *text, const struct frame **qualifier) {
    struct error ignored;
    const struct ast *ast = ast_parse(snippet_of(text), job->arena, &ignored);
    const struct frame *frame = NULL;
    if (ast && ast->kind == AST_FIELD && ast->args[0]->kind == AST_NAME) frame = frame_find(job, ast->args[0]->name);
    if (qualifier) *qualifier = frame;
    return frame || (ast && ast->kind == AST_NAME) ? ast->name : text;
}

const char *py_column(struct job *job, const char *qualifier, const char *name) {
    const char *path = name_sql(name, job->arena);
    if (qualifier) path = arena_printf(job->arena, "%s.%s", name_sql(qualifier, job->arena), path);
    return arena_printf(job->arena, "F.col(%s)", py_string(job, path));
}

bool sql_has_word(struct job *job, const struct node *node, const char *word) {
    for (size_t i = 0; i < node->count; i++)
        if (sql_has_word(job, node->entries[i].value, word)) return true;
    if (node->kind != NODE_SCALAR) return false;
    for (const struct token *token = tokens_of(job, node); token->kind != TOKEN_END; token++)
        if ((token->kind == TOKEN_WORD || token->kind == TOKEN_NAME) && strcasecmp(token->text.data, word) == 0)
            return true;
    return false;
}

bool sql_has_star(struct job *job, const struct node *node) {
    for (size_t i = 0; i < node->count; i++)
        if (sql_has_star(job, node->entries[i].value)) return true;
    if (node->kind != NODE_SCALAR) return false;
    const struct token *first = tokens_of(job, node);
    for (const struct token *token = first; token->kind != TOKEN_END; token++) {
        if (!is(token, "*")) continue;
        if (token == first || is_any(job, token - 1, " , SELECT DISTINCT ALL ")) return true;
        if (token - first < 2) continue;
        if (is(token - 1, "(") && !is(token - 2, "count")) return true;
        if (is(token - 1, ".") && frame_find(job, token[-2].text.data)) return true;
    }
    return false;
}
