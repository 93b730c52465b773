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

/* How often a search calls out to check for a stop. Each is slower than the one before. */
enum watch { WATCH_NEVER, WATCH_EACH_START, WATCH_EACH_ITEM, WATCHES };

struct pattern {
    pcre2_code *codes[WATCHES]; /* All but the first may be NULL: too large, or not needed yet. */
    struct str translated;
    bool is_anchored;
    bool has_short_steps; /* No step passes over more text than the pattern spells out. */
    struct str plain;     /* When it is not empty, the pattern matches just this text. */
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
static pcre2_code *compile_for(struct arena *arena, const struct pattern *pattern, enum watch watch,
                               pcre2_general_context *memory, int *problem) {
    struct buffer text = {.arena = arena};
    buffer_append_text(&text, watch == WATCH_EACH_START ? "(*ANYCRLF)(?C)" : "(*ANYCRLF)");
    buffer_append_str(&text, pattern->translated);
    PCRE2_SIZE offset;
    uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C;
    if (watch == WATCH_EACH_ITEM) options |= PCRE2_AUTO_CALLOUT;
    return pcre2_compile((PCRE2_SPTR)text.data, text.length, options, problem, &offset,
                         memory ? pcre2_compile_context_create(memory) : NULL);
}

static uint32_t info_of(const pcre2_code *code, uint32_t what) {
    uint32_t value = 0;
    (void)pcre2_pattern_info(code, what, &value);
    return value;
}

/* Returns what is wrong, or NULL. */
static const char *compile(struct arena *arena, struct str source, pcre2_general_context *memory,
                           struct pattern *pattern) {
    source.data = arena_strndup(arena, source.data, source.length);
    *pattern = (struct pattern){.plain = plain_text(source)};
    struct buffer text = {.arena = arena};
    if (!java_regex_translate(&text, source)) return "a [ has no closing ], or classes are nested too deep";
    int problem;
    pattern->translated = buffer_str(&text);
    pcre2_code *code = pattern->codes[WATCH_NEVER] = compile_for(arena, pattern, WATCH_NEVER, memory, &problem);
    if (code) {
        pattern->is_anchored = info_of(code, PCRE2_INFO_ALLOPTIONS) & PCRE2_ANCHORED;
        /* Compiled code counts no step for the choices in a capturing group, and those of several multiply. */
        pattern->has_short_steps = strcspn(source.data, "*+{") == source.length && !strstr(source.data, "\\X") &&
                                   !info_of(code, PCRE2_INFO_BACKREFMAX) && info_of(code, PCRE2_INFO_CAPTURECOUNT) <= 2;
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
        for (enum watch watch = WATCH_NEVER; watch < WATCHES; watch++) {
            pcre2_code **code = &patterns[i].codes[watch];
            if (!*code) *code = compile_for(binding->arena, &patterns[i], watch, NULL, &(int){0});
            arena_on_free(binding->arena, free_code, *code);
            /* Where the system forbids compiled code, the pattern is interpreted. */
            (void)pcre2_jit_compile(*code, PCRE2_JIT_COMPLETE);
        }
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
    uint32_t count = info_of(matcher->pattern.codes[WATCH_NEVER], PCRE2_INFO_CAPTURECOUNT);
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
    if (matcher->pattern.codes[WATCH_NEVER]) make_groups(matcher);
    return matcher;
}

bool matcher_start(struct matcher *matcher, uint32_t row, struct str text) {
    const struct call *call = matcher->call;
    matcher->row = row;
    matcher->text = text;
    matcher->offset = 0;
    matcher->failed = false;
    struct str source = arg_str(call, matcher->arg, row);
    if (matcher->pattern.codes[WATCH_NEVER] && (!matcher->source.data || str_equal(source, matcher->source)))
        return true;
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

static const pcre2_code *code_for(struct matcher *matcher, enum watch watch) {
    pcre2_code **codes = matcher->pattern.codes;
    if (!codes[watch] && matcher->source.data)
        codes[watch] = compile_for(matcher->call->arena, &matcher->pattern, watch, matcher->memory, &(int){0});
    return codes[watch] ? codes[watch] : codes[WATCH_NEVER];
}

/*
 * PCRE2 counts steps afresh at each place where a match may start, and one step may scan the rest of the text. So each
 * code gets only as many steps as are sure to reach its next check soon. A search that needs more goes to the next.
 */
static int run_stoppably(struct matcher *matcher) {
    uint64_t length = matcher->text.length - matcher->offset + 1;
    uint64_t each_start =
        UNWATCHED_WORK / (matcher->pattern.has_short_steps ? matcher->pattern.translated.length + 1 : length);
    bool is_anchored = matcher->pattern.is_anchored;
    const uint64_t steps[WATCHES] = {each_start / (is_anchored ? 1 : length), is_anchored ? 0 : each_start,
                                     MATCH_STEP_LIMIT};
    for (enum watch watch = WATCH_NEVER;; watch++) {
        if (!steps[watch]) continue;
        int outcome = run(matcher, code_for(matcher, watch), (uint32_t)MIN(steps[watch], MATCH_STEP_LIMIT));
        eval_check_stop(matcher->call->eval);
        if (outcome != PCRE2_ERROR_MATCHLIMIT || steps[watch] >= MATCH_STEP_LIMIT) return outcome;
    }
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
    int number = pcre2_substring_number_from_name(matcher->pattern.codes[WATCH_NEVER], (PCRE2_SPTR)name);
    return MAX(number, -1);
}

struct str matcher_group(const struct matcher *matcher, int group) {
    if (group == 0) return matcher->match;
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(matcher->groups) + 2 * (size_t)group;
    return bounds[0] == PCRE2_UNSET ? STR("")
                                    : str_between(matcher->text.data + bounds[0], matcher->text.data + bounds[1]);
}
