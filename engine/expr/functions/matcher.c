#include "engine/expr/functions/matcher.h"

#include "core/base/memory.h"
#include "engine/expr/functions/java_regex.h"
#include "engine/expr/functions/text.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* The work and the memory that one search may take: a fraction of a second, for a pattern that backtracks badly. */
#define MATCH_STEP_LIMIT 20000000
#define MATCH_HEAP_LIMIT_KIB (64 << 10)

struct pattern {
    pcre2_code *code;
    struct str plain; /* When it is not empty, the pattern matches just this text. */
};

struct matcher {
    const struct call *call;
    size_t arg;
    struct pattern pattern;
    struct str source; /* Set when the pattern is not constant. The matcher then compiles and owns it. */
    pcre2_match_context *context;
    pcre2_match_data *groups;
    uint32_t row;
    struct str text, match;
    size_t offset;
    bool failed;
};

static struct str plain_text(struct str source) {
    if (source.length == 2 && source.data[0] == '\\' && ispunct((unsigned char)source.data[1]))
        return (struct str){source.data + 1, 1};
    return strcspn(source.data, "\\^$.|?*+()[]{}") == source.length ? source : (struct str){0};
}

/* Returns what is wrong, or NULL. */
static const char *compile(struct arena *arena, struct str source, struct pattern *pattern) {
    source.data = arena_strndup(arena, source.data, source.length);
    *pattern = (struct pattern){.plain = plain_text(source)};
    struct buffer text = {.arena = arena};
    buffer_append_text(&text, "(*ANYCRLF)");
    if (!java_regex_translate(&text, source)) return "a [ has no closing ], or classes are nested too deep";
    int code;
    PCRE2_SIZE offset;
    pattern->code = pcre2_compile((PCRE2_SPTR)text.data, text.length,
                                  PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C, &code, &offset, NULL);
    if (pattern->code) return NULL;
    PCRE2_UCHAR message[160];
    pcre2_get_error_message(code, message, sizeof message);
    return arena_strdup(arena, (const char *)message);
}

static void free_code(void *code) { pcre2_code_free(code); }

bool binding_patterns(struct binding *binding, size_t last) {
    struct pattern *patterns = ARENA_ARRAY(binding->arena, struct pattern, last + 1);
    binding->expr->prepared = patterns;
    for (size_t i = 1; i <= last; i++) {
        const struct expr *arg = binding->expr->args[i];
        if (!expr_is_constant(arg)) continue;
        const char *problem = compile(binding->arena, arg->value->str[0], &patterns[i]);
        if (problem) return binding_error(binding, "the regular expression is not valid; %s", problem);
        arena_on_free(binding->arena, free_code, patterns[i].code);
        /* Where the system forbids compiled code, the pattern is interpreted. */
        (void)pcre2_jit_compile(patterns[i].code, PCRE2_JIT_COMPLETE);
    }
    return true;
}

static void make_groups(struct matcher *matcher) {
    pcre2_match_data_free(matcher->groups);
    matcher->groups = mem_or_abort(pcre2_match_data_create_from_pattern(matcher->pattern.code, NULL));
}

struct matcher *matcher_open(const struct call *call, size_t arg) {
    struct matcher *matcher = ARENA_NEW(call->arena, struct matcher);
    const struct pattern *patterns = call->expr->prepared;
    *matcher = (struct matcher){call, arg, patterns[arg], .context = mem_or_abort(pcre2_match_context_create(NULL))};
    pcre2_set_match_limit(matcher->context, MATCH_STEP_LIMIT);
    pcre2_set_heap_limit(matcher->context, MATCH_HEAP_LIMIT_KIB);
    if (matcher->pattern.code) make_groups(matcher);
    return matcher;
}

void matcher_close(struct matcher **matcher) {
    if ((*matcher)->source.data) pcre2_code_free((*matcher)->pattern.code);
    pcre2_match_data_free((*matcher)->groups);
    pcre2_match_context_free((*matcher)->context);
}

bool matcher_start(struct matcher *matcher, uint32_t row, struct str text) {
    const struct call *call = matcher->call;
    matcher->row = row;
    matcher->text = text;
    matcher->offset = 0;
    matcher->failed = false;
    struct str source = arg_str(call, matcher->arg, row);
    if (matcher->pattern.code && (!matcher->source.data || str_equal(source, matcher->source))) return true;
    pcre2_code_free(matcher->pattern.code);
    matcher->source = source;
    const char *problem = compile(call->arena, source, &matcher->pattern);
    if (problem)
        call_fail(call, row, "INVALID_PARAMETER_VALUE.PATTERN", problem, "the regular expression %s is not valid",
                  arg_shown(call, matcher->arg, row));
    else
        make_groups(matcher);
    return !problem;
}

static int run(const struct matcher *matcher, uint32_t options) {
    return pcre2_match(matcher->pattern.code, (PCRE2_SPTR)matcher->text.data, matcher->text.length, matcher->offset,
                       options, matcher->groups, matcher->context);
}

static bool search(struct matcher *matcher) {
    struct str text = matcher->text, plain = matcher->pattern.plain;
    if (plain.length) {
        matcher->match = (struct str){text_find(text.data + matcher->offset, str_end(text), plain), plain.length};
        return matcher->match.data != NULL;
    }
    int outcome = run(matcher, 0);
    if (outcome == PCRE2_ERROR_JIT_STACKLIMIT) outcome = run(matcher, PCRE2_NO_JIT);
    matcher->failed = outcome < 0 && outcome != PCRE2_ERROR_NOMATCH;
    if (matcher->failed)
        call_fail(matcher->call, matcher->row, "REGEX_LIMIT_EXCEEDED", "avoid a repeat inside a repeat, such as (a+)+",
                  "matching %s takes too much work", arg_shown(matcher->call, 0, matcher->row));
    if (outcome < 0) return false;
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(matcher->groups);
    matcher->match = str_between(text.data + bounds[0], text.data + bounds[1]);
    return true;
}

bool matcher_next(struct matcher *matcher) {
    if (matcher->offset > matcher->text.length || !search(matcher)) return false;
    const char *next = str_end(matcher->match), *end = str_end(matcher->text);
    size_t step = matcher->match.length ? 0 : next < end ? (size_t)(utf8_next(next, end) - next) : 1;
    matcher->offset = (size_t)(next - matcher->text.data) + step;
    return true;
}

bool matcher_failed(const struct matcher *matcher) { return matcher->failed; }

int matcher_group_count(const struct matcher *matcher) { return (int)pcre2_get_ovector_count(matcher->groups) - 1; }

int matcher_find_group(const struct matcher *matcher, const char *name) {
    int number = pcre2_substring_number_from_name(matcher->pattern.code, (PCRE2_SPTR)name);
    return MAX(number, -1);
}

struct str matcher_group(const struct matcher *matcher, int group) {
    if (group == 0) return matcher->match;
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(matcher->groups) + 2 * (size_t)group;
    return bounds[0] == PCRE2_UNSET ? STR("")
                                    : str_between(matcher->text.data + bounds[0], matcher->text.data + bounds[1]);
}
