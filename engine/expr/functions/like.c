/* LIKE and ILIKE. */
#include "engine/expr/functions/text.h"

enum symbol { PLAIN, ANY_ONE, ANY_RUN, BAD_ESCAPE };

static const char escape_advice[] = "the escape character may only come before %, _ or itself";

static bool starts_with(const char *at, const char *end, struct str part) {
    return (size_t)(end - at) >= part.length && memcmp(at, part.data, part.length) == 0;
}

/* Takes one symbol off a pattern that is not empty. `plain` gets its character. */
static enum symbol next_symbol(struct str *pattern, struct str escape, struct str *plain) {
    const char *at = pattern->data, *end = str_end(*pattern);
    bool escaped = starts_with(at, end, escape);
    if (escaped) at += escape.length;
    if (escaped && (at == end || (*at != '%' && *at != '_' && !starts_with(at, end, escape)))) return BAD_ESCAPE;
    *plain = str_between(at, utf8_next(at, end));
    *pattern = str_between(str_end(*plain), end);
    return escaped ? PLAIN : *at == '%' ? ANY_RUN : *at == '_' ? ANY_ONE : PLAIN;
}

static bool is_well_formed(struct str pattern, struct str escape) {
    struct str plain;
    while (pattern.length)
        if (next_symbol(&pattern, escape, &plain) == BAD_ESCAPE) return false;
    return true;
}

/* On a mismatch only the last % takes one character more, so the work is at most the product of the lengths. */
static bool matches(const struct eval *eval, struct str text, struct str pattern, struct str escape) {
    const char *at = text.data, *end = str_end(text), *run_end = NULL;
    struct str after_run = {0}, plain = {0};
    while (pattern.length || at < end) {
        enum symbol symbol = pattern.length ? next_symbol(&pattern, escape, &plain) : BAD_ESCAPE;
        if (symbol == ANY_RUN) {
            if (!pattern.length) return true;
            after_run = pattern;
            run_end = at;
        } else if (symbol == ANY_ONE && at < end) {
            at = utf8_next(at, end);
        } else if (symbol == PLAIN && starts_with(at, end, plain)) {
            at += plain.length;
        } else if (run_end && run_end < end) {
            eval_check_stop(eval);
            at = run_end = utf8_next(run_end, end);
            pattern = after_run;
        } else {
            return false;
        }
    }
    return true;
}

static void like(const struct call *call, uint32_t row) {
    struct str pattern = arg_str(call, 1, row), escape = arg_str(call, 2, row);
    if (call->args[1].mask && !is_well_formed(pattern, escape))
        call_fail(call, row, "INVALID_FORMAT", escape_advice, "the pattern %s is not valid", arg_shown(call, 1, row));
    else
        column_set_i64(call->out, row, matches(call->eval, arg_str(call, 0, row), pattern, escape));
}

/* The function that does the work of 'x', 'x%', '%x' or '%x%' with `part`; NULL for any other pattern. */
static const char *simple_shape(struct str pattern, struct str escape, struct buffer *part) {
    bool leading = false, trailing = false;
    while (pattern.length) {
        struct str plain;
        enum symbol symbol = next_symbol(&pattern, escape, &plain);
        if (symbol == ANY_RUN)
            *(part->length ? &trailing : &leading) = true;
        else if (symbol != PLAIN || trailing)
            return NULL;
        else
            buffer_append_str(part, plain);
    }
    return leading ? (trailing ? "contains" : "endswith") : trailing ? "startswith" : "=";
}

static bool bind_like(struct binding *binding) {
    const struct expr **args = binding->expr->args;
    if (!expr_is_constant(args[2]) || utf8_length(args[2]->value->str[0]) != 1)
        return binding_error(binding, "the escape must be one constant character");
    if (!expr_is_constant(args[1])) return true;
    struct str pattern = args[1]->value->str[0], escape = args[2]->value->str[0];
    if (!is_well_formed(pattern, escape)) return binding_error(binding, "the pattern is not valid; %s", escape_advice);
    struct buffer part = {.arena = binding->arena};
    const char *function = simple_shape(pattern, escape, &part);
    return !function || binding_replace(binding, BIND_FUNCTION(binding, function, args[0],
                                                               literal_str(binding->arena, buffer_str(&part))));
}

static const struct function functions[] = {
    {"like",
     "text STRING, pattern STRING, escape STRING = '\\\\' -> BOOLEAN",
     "`text LIKE pattern [ESCAPE c]`: `%` is any text, and `_` one character. `LIKE ANY (...)` and `LIKE ALL (...)` "
     "take several.",
     {like},
     bind_like},
    {"ilike", "text STRING, pattern STRING, escape STRING = '\\\\' -> BOOLEAN",
     "`text ILIKE pattern`: the same in any letter case.", .means = "like(lower(text), lower(pattern), escape)"},
    {0},
};

const struct function_family like_functions = {"Wildcards", functions};
