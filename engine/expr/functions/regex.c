/* The functions that take a regular expression. It is always their second argument. */
#include "engine/expr/functions/collection.h"
#include "engine/expr/functions/matcher.h"
#include "engine/expr/functions/text.h"

#include "core/text/number_text.h"

/* `action` gets a matcher that has started on the row's text. */
static void for_each_text(const struct call *call, void (*action)(const struct call *, uint32_t, struct matcher *)) {
    struct matcher *matcher = matcher_open(call, 1);
    FOR_EACH_ROW (row, call->rows) {
        if (!matcher_start(matcher, row, arg_str(call, 0, row))) continue;
        action(call, row, matcher);
        if (matcher_failed(matcher)) column_set_null(call->out, row);
    }
}

static bool bind_pattern(struct binding *binding) { return binding_patterns(binding, 1); }

static void test_row(const struct call *call, uint32_t row, struct matcher *matcher) {
    column_set_i64(call->out, row, matcher_next(matcher));
}

static void count_row(const struct call *call, uint32_t row, struct matcher *matcher) {
    int64_t count = 0;
    while (matcher_next(matcher)) count++;
    column_set_i64(call->out, row, count);
}

static void position_row(const struct call *call, uint32_t row, struct matcher *matcher) {
    const char *start = arg_str(call, 0, row).data;
    column_set_i64(call->out, row,
                   matcher_next(matcher) ? (int64_t)utf8_length(str_between(start, matcher_group(matcher, 0).data)) + 1
                                         : 0);
}

static void first_match_row(const struct call *call, uint32_t row, struct matcher *matcher) {
    if (matcher_next(matcher) && matcher_group(matcher, 0).length)
        column_set_str(call->out, row, matcher_group(matcher, 0));
}

static void extract_row(const struct call *call, uint32_t row, struct matcher *matcher) {
    bool all = call->expr->type->id == TYPE_ARRAY;
    int group = (int)arg_i64(call, 2, row);
    call->out->valid[row] = 1;
    while (matcher_next(matcher)) {
        if (group < 0 || group > matcher_group_count(matcher)) {
            call_fail(call, row, "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX", "group 0 is the whole match",
                      "the pattern has no group %s", arg_shown(call, 2, row));
            return;
        }
        if (!all) {
            column_set_str(call->out, row, matcher_group(matcher, group));
            return;
        }
        result_add_str(call, row, matcher_group(matcher, group));
    }
}

/* Reads the 1 or {name} after a $, and returns the group or -1. Digits count for as long as they name a group. */
static int read_group(struct arena *arena, const struct matcher *matcher, const char **at, const char *end) {
    const char *close = *at < end && **at == '{' ? memchr(*at, '}', (size_t)(end - *at)) : NULL;
    if (close) {
        const char *name = arena_strndup(arena, *at + 1, (size_t)(close - *at - 1));
        *at = close + 1;
        return matcher_find_group(matcher, name);
    }
    int group = -1;
    for (; *at < end && is_digit(**at); ++*at) {
        int longer = MAX(group, 0) * 10 + (**at - '0');
        if (longer > matcher_group_count(matcher)) break;
        group = longer;
    }
    return group;
}

static bool append_replacement(struct buffer *out, const struct matcher *matcher, struct str replacement) {
    for (const char *at = replacement.data, *end = str_end(replacement); at < end;) {
        char c = *at++;
        if (c == '$') {
            int group = read_group(out->arena, matcher, &at, end);
            if (group < 0) return false;
            buffer_append_str(out, matcher_group(matcher, group));
            continue;
        }
        if (c == '\\' && at == end) return false;
        buffer_append(out, c == '\\' ? at++ : &c, 1);
    }
    return true;
}

static void replace_row(const struct call *call, uint32_t row, struct matcher *matcher) {
    struct str text = arg_str(call, 0, row);
    size_t skipped = utf8_offset(text, (size_t)arg_i64(call, 3, row) - 1);
    column_set_str(call->out, row, text);
    if (arg_i64(call, 3, row) > 1 && skipped == text.length) return;
    matcher_start(matcher, row, str_between(text.data + skipped, str_end(text)));
    struct buffer out = {.arena = call->arena};
    const char *copied = text.data;
    while (matcher_next(matcher)) {
        buffer_append_str(&out, str_between(copied, matcher_group(matcher, 0).data));
        copied = str_end(matcher_group(matcher, 0));
        if (append_replacement(&out, matcher, arg_str(call, 2, row))) continue;
        call_fail(call, row, "INVALID_REGEXP_REPLACE",
                  "$ must come before a group's number; write \\\\$ for the sign itself",
                  "the replacement %s is not valid", arg_shown(call, 2, row));
        return;
    }
    if (!out.data) return;
    buffer_append_str(&out, str_between(copied, str_end(text)));
    column_set_str(call->out, row, buffer_str(&out));
}

static bool bind_replace(struct binding *binding) {
    const struct expr *start = binding->expr->args[3];
    if (!expr_is_constant(start) || start->value->i64[0] < 1)
        return binding_error(binding, "the start must be a constant of 1 or more");
    return bind_pattern(binding);
}

/* Takes the text before the next separator off `rest`, whose data is NULL after the last piece. */
static struct str next_piece(struct matcher *matcher, struct str text, struct str *rest, bool each_character) {
    struct str whole = *rest;
    while (matcher_next(matcher)) {
        struct str separator = matcher_group(matcher, 0);
        if (str_end(separator) == text.data || (each_character && separator.data == str_end(text))) continue;
        *rest = str_between(str_end(separator), str_end(text));
        return str_between(whole.data, separator.data);
    }
    *rest = (struct str){0};
    return whole;
}

static void split_row(const struct call *call, uint32_t row, struct matcher *matcher) {
    struct str text = arg_str(call, 0, row), rest = text;
    bool each_character = !arg_str(call, 1, row).length;
    for (int64_t left = arg_i64(call, 2, row); rest.data && left != 1; left--) {
        struct str piece = next_piece(matcher, text, &rest, each_character);
        result_add_str(call, row, piece);
    }
    if (rest.data) result_add_str(call, row, rest);
}

static void map_row(const struct call *call, uint32_t row, struct matcher *pairs, struct matcher *sides) {
    struct str text = arg_str(call, 0, row);
    if (!matcher_start(pairs, row, text)) return;
    for (struct str rest = text; rest.data;) {
        struct str pair = next_piece(pairs, text, &rest, !arg_str(call, 1, row).length), value = pair;
        if (matcher_failed(pairs) || !matcher_start(sides, row, pair)) return;
        struct str key = next_piece(sides, pair, &value, !arg_str(call, 2, row).length);
        if (matcher_failed(sides)) return;
        uint32_t slot = column_extend(call->arena, call->out, row, 1);
        column_set_str(&call->out->children[0], slot, key);
        if (value.data) column_set_str(&call->out->children[1], slot, value);
    }
    result_check_keys(call, row);
}

static void str_to_map(const struct call *call) {
    struct matcher *pairs = matcher_open(call, 1);
    struct matcher *sides = matcher_open(call, 2);
    FOR_EACH_ROW (row, call->rows) map_row(call, row, pairs, sides);
}

static bool bind_two_patterns(struct binding *binding) { return binding_patterns(binding, 2); }

static void test(const struct call *call) { for_each_text(call, test_row); }
static void count(const struct call *call) { for_each_text(call, count_row); }
static void position(const struct call *call) { for_each_text(call, position_row); }
static void first_match(const struct call *call) { for_each_text(call, first_match_row); }
static void extract(const struct call *call) { for_each_text(call, extract_row); }
static void replace(const struct call *call) { for_each_text(call, replace_row); }
static void split(const struct call *call) { for_each_text(call, split_row); }

static const struct function functions[] = {
    {"rlike regexp regexp_like",
     "text STRING, pattern STRING -> BOOLEAN",
     "`text RLIKE pattern`: whether it matches anywhere.",
     {.loop = test},
     bind_pattern},
    {"regexp_count", "text STRING, pattern STRING -> INT", "The number of matches.", {.loop = count}, bind_pattern},
    {"regexp_instr",
     "text STRING, pattern STRING -> INT",
     "Where the first match starts, from 1; or 0.",
     {.loop = position},
     bind_pattern},
    {"regexp_substr",
     "text STRING, pattern STRING -> STRING",
     "The first match, or null.",
     {.loop = first_match},
     bind_pattern},
    {"regexp_extract",
     "text STRING, pattern STRING, group INT = 1 -> STRING",
     "A group of the first match, or the empty text.",
     {.loop = extract},
     bind_pattern},
    {"regexp_extract_all",
     "text STRING, pattern STRING, group INT = 1 -> ARRAY<STRING>",
     "A group of every match.",
     {.loop = extract},
     bind_pattern},
    {"regexp_replace",
     "text STRING, pattern STRING, replacement STRING, start INT = 1 -> STRING",
     "Replaces every match; `$1` is a group.",
     {.loop = replace},
     bind_replace},
    {"split",
     "text STRING, pattern STRING, limit INT = -1 -> ARRAY<STRING>",
     "The pieces between matches; at most `limit`, when that is positive.",
     {.loop = split},
     bind_pattern},
    {"str_to_map",
     "text STRING, between_pairs STRING = ',', within_pair STRING = ':' -> MAP<STRING,STRING>",
     "Splits into pairs, and each into a key and a value.",
     {.loop = str_to_map},
     bind_two_patterns},
    {0},
};

const struct function_family regex_functions = {"Regular expressions", functions};
