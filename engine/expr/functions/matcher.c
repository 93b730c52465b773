#include "engine/expr/functions/matcher.h"

#include "engine/expr/functions/java_regex.h"
#include "engine/expr/functions/text.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* The work and the memory that a search may take at one place in the text, for a pattern that backtracks badly. */
#define MATCH_STEP_LIMIT 20000000
#define MATCH_HEAP_LIMIT_KIB (64 << 10)
/* The characters that a search may look at, at worst, without checking for a stop. */
#define UNWATCHED_WORK (UINT64_C(1) << 30)

struct pattern {
    pcre2_code *code;
    /* The same with a callout before each item, which is slower but can be stopped. NULL if that is too large. */
    pcre2_code *watched;
    struct str translated;
    bool is_anchored;
    struct str plain; /* When it is not empty, the pattern matches just this text. */
};

struct matcher {
    const struct call *call;
    size_t arg;
    struct pattern pattern;
    struct str source; /* Set when the pattern is not constant. The matcher then compiles it. */
    pcre2_general_context *memory;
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

/* Without `memory`, the result is on the heap. */
static pcre2_code *compile_translated(struct str text, uint32_t options, pcre2_general_context *memory, int *problem) {
    PCRE2_SIZE offset;
    options |= PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C;
    return pcre2_compile((PCRE2_SPTR)text.data, text.length, options, problem, &offset,
                         memory ? pcre2_compile_context_create(memory) : NULL);
}

static void compile_watched(struct pattern *pattern, pcre2_general_context *memory) {
    pattern->watched = compile_translated(pattern->translated, PCRE2_AUTO_CALLOUT, memory, &(int){0});
}

/* Returns what is wrong, or NULL. */
static const char *compile(struct arena *arena, struct str source, pcre2_general_context *memory,
                           struct pattern *pattern) {
    source.data = arena_strndup(arena, source.data, source.length);
    *pattern = (struct pattern){.plain = plain_text(source)};
    struct buffer text = {.arena = arena};
    buffer_append_text(&text, "(*ANYCRLF)");
    if (!java_regex_translate(&text, source)) return "a [ has no closing ], or classes are nested too deep";
    int problem;
    uint32_t options;
    pattern->translated = buffer_str(&text);
    pattern->code = compile_translated(pattern->translated, 0, memory, &problem);
    if (pattern->code) {
        pattern->is_anchored =
            pcre2_pattern_info(pattern->code, PCRE2_INFO_ALLOPTIONS, &options) == 0 && (options & PCRE2_ANCHORED);
        return NULL;
    }
    PCRE2_UCHAR message[160];
    pcre2_get_error_message(problem, message, sizeof message);
    return arena_strdup(arena, (const char *)message);
}

static void free_code(void *code) { pcre2_code_free(code); }

bool binding_patterns(struct binding *binding, size_t last) {
    struct pattern *patterns = ARENA_ARRAY(binding->arena, struct pattern, last + 1);
    binding->expr->prepared = patterns;
    for (size_t i = 1; i <= last; i++) {
        const struct expr *arg = binding->expr->args[i];
        if (!expr_is_constant(arg)) continue;
        const char *problem = compile(binding->arena, arg->value->str[0], NULL, &patterns[i]);
        if (problem) return binding_error(binding, "the regular expression is not valid; %s", problem);
        compile_watched(&patterns[i], NULL);
        arena_on_free(binding->arena, free_code, patterns[i].code);
        arena_on_free(binding->arena, free_code, patterns[i].watched);
        /* Where the system forbids compiled code, the pattern is interpreted. */
        (void)pcre2_jit_compile(patterns[i].code, PCRE2_JIT_COMPLETE);
        (void)pcre2_jit_compile(patterns[i].watched, PCRE2_JIT_COMPLETE);
    }
    return true;
}

/* PCRE2 works in the call's arena, so its memory is the row's, and nothing is left to free. */
static void *take_memory(size_t size, void *arena) { return arena_alloc(arena, size); }
static void leave_memory(void *block, void *arena) { (void)block, (void)arena; }

static int on_callout(pcre2_callout_block *block, void *stopping) {
    (void)block;
    return cancel_is_set(stopping) ? PCRE2_ERROR_CALLOUT : 0;
}

static void make_groups(struct matcher *matcher) {
    uint32_t count = 0;
    (void)pcre2_pattern_info(matcher->pattern.code, PCRE2_INFO_CAPTURECOUNT, &count);
    if (!matcher->groups || pcre2_get_ovector_count(matcher->groups) != count + 1)
        matcher->groups = pcre2_match_data_create(count + 1, matcher->memory);
}

struct matcher *matcher_open(const struct call *call, size_t arg) {
    struct matcher *matcher = ARENA_NEW(call->arena, struct matcher);
    const struct pattern *patterns = call->expr->prepared;
    pcre2_general_context *memory = pcre2_general_context_create(take_memory, leave_memory, call->arena);
    *matcher =
        (struct matcher){call, arg, patterns[arg], .memory = memory, .context = pcre2_match_context_create(memory)};
    pcre2_set_heap_limit(matcher->context, MATCH_HEAP_LIMIT_KIB);
    pcre2_set_callout(matcher->context, on_callout, (void *)call->eval->stopping);
    if (matcher->pattern.code) make_groups(matcher);
    return matcher;
}

bool matcher_start(struct matcher *matcher, uint32_t row, struct str text) {
    const struct call *call = matcher->call;
    matcher->row = row;
    matcher->text = text;
    matcher->offset = 0;
    matcher->failed = false;
    struct str source = arg_str(call, matcher->arg, row);
    if (matcher->pattern.code && (!matcher->source.data || str_equal(source, matcher->source))) return true;
    matcher->source = source;
    const char *problem = compile(call->arena, source, matcher->memory, &matcher->pattern);
    if (problem)
        call_fail(call, row, "INVALID_PARAMETER_VALUE.PATTERN", problem, "the regular expression %s is not valid",
                  arg_shown(call, matcher->arg, row));
    else
        make_groups(matcher);
    return !problem;
}

static int run(const struct matcher *matcher, const pcre2_code *code, uint32_t step_limit) {
    PCRE2_SPTR text = (PCRE2_SPTR)matcher->text.data;
    size_t length = matcher->text.length, offset = matcher->offset;
    pcre2_set_match_limit(matcher->context, step_limit);
    int outcome = pcre2_match(code, text, length, offset, 0, matcher->groups, matcher->context);
    if (outcome != PCRE2_ERROR_JIT_STACKLIMIT) return outcome;
    return pcre2_match(code, text, length, offset, PCRE2_NO_JIT, matcher->groups, matcher->context);
}

/*
 * PCRE2 counts steps afresh at each place where a match may start, and one step may scan the rest of the text. So the
 * fast code gets only as many steps as are sure to end soon. A search that needs more is made with the watched code.
 */
static int run_stoppably(struct matcher *matcher) {
    struct pattern *pattern = &matcher->pattern;
    uint64_t length = matcher->text.length - matcher->offset + 1;
    uint64_t steps = UNWATCHED_WORK / length / (pattern->is_anchored ? 1 : length);
    int outcome = steps ? run(matcher, pattern->code, (uint32_t)MIN(steps, MATCH_STEP_LIMIT)) : PCRE2_ERROR_MATCHLIMIT;
    if (outcome != PCRE2_ERROR_MATCHLIMIT || steps >= MATCH_STEP_LIMIT) return outcome;
    if (!pattern->watched && matcher->source.data) compile_watched(pattern, matcher->memory);
    outcome = run(matcher, pattern->watched ? pattern->watched : pattern->code, MATCH_STEP_LIMIT);
    eval_check_stop(matcher->call->eval);
    return outcome;
}

static bool search(struct matcher *matcher) {
    struct str text = matcher->text, plain = matcher->pattern.plain;
    if (plain.length) {
        matcher->match = (struct str){text_find(text.data + matcher->offset, str_end(text), plain), plain.length};
        return matcher->match.data != NULL;
    }
    int outcome = run_stoppably(matcher);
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
    eval_check_stop(matcher->call->eval);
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
