#include "engine/expr/functions/java_regex.h"

#include "core/text/hex.h"
#include "engine/expr/functions/text.h"

#define MAX_CLASS_DEPTH 16

/* For \b a word has any letters and digits, though \w is ASCII. */
#define WORD "[\\p{L}\\p{Nd}_]"
#define BOUNDARY "(?:(?<=" WORD ")(?!" WORD ")|(?<!" WORD ")(?=" WORD "))"

/* Each of these rewrites what starts at `at`, and returns its end. */

static const char *translate_property(struct buffer *out, const char *at, bool in_class) {
    static const char *const posix[] = {"lower", "upper", "ascii", "alpha", "digit",  "alnum", "punct",
                                        "graph", "print", "blank", "cntrl", "xdigit", "space"};
    struct str name = {at + 3, strcspn(at + 3, "}")};
    const char *end = str_end(name) + (*str_end(name) == '}');
    for (size_t i = 0; i < COUNT_OF(posix); i++) {
        if (!str_is_word(name, posix[i])) continue;
        buffer_printf(out, in_class ? "[:%s%s:]" : "[[:%s%s:]]", at[1] == 'P' ? "^" : "", posix[i]);
        return end;
    }
    buffer_append(out, at, 3);
    buffer_append_str(out, str_between(strncmp(name.data, "Is", 2) == 0 ? name.data + 2 : name.data, end));
    return end;
}

static const char *translate_escape(struct buffer *out, const char *at, const char *end, bool in_class) {
    if ((at[1] == 'p' || at[1] == 'P') && at[2] == '{') return translate_property(out, at, in_class);
    if (at[1] == 'u' && strspn(at + 2, HEX_DIGITS) >= 4) {
        buffer_printf(out, "\\x{%.4s}", at + 2);
        return at + 6;
    }
    if ((at[1] == 'b' || at[1] == 'B') && !in_class) {
        buffer_append_text(out, at[1] == 'b' ? BOUNDARY : "(?!" BOUNDARY ")");
        return at + 2;
    }
    const char *stop = MIN(at + 2, end);
    if (at[1] == 'Q') {
        stop = text_find(at, end, STR("\\E"));
        stop = stop ? stop + 2 : end;
    }
    buffer_append_str(out, str_between(at, stop));
    return stop;
}

static const char *translate_class(struct buffer *out, const char *at, const char *end, int depth);

/* One operand of &&: its own characters go to `plain`, and each class inside it to `nested`, after a bar. */
static const char *read_members(struct buffer *plain, struct buffer *nested, const char *at, const char *end,
                                int depth) {
    for (const char *first = at; at && at < end && (*at != ']' || at == first) && strncmp(at, "&&", 2) != 0;) {
        if (*at == '[') {
            buffer_append_char(nested, '|');
            at = translate_class(nested, at, end, depth + 1);
        } else if (*at == '\\') {
            bool is_set = at[1] && strchr("dDhHsSvVwWpP", at[1]);
            at = translate_escape(plain, at, end, true);
            if (is_set && *at == '-') buffer_printf(plain, "\\%c", *at++); /* [\w-.] holds no range. */
        } else {
            if (!plain->length && *at && strchr("]^:.=", *at)) buffer_append_char(plain, '\\');
            buffer_append(plain, at++, 1);
        }
    }
    return at && at < end ? at : NULL;
}

/* Java unites nested classes and intersects with &&; those become alternatives and lookaheads. NULL on failure. */
static const char *translate_class(struct buffer *out, const char *at, const char *end, int depth) {
    bool negated = at[1] == '^';
    struct buffer tests = {.arena = out->arena};
    for (at += 1 + negated; depth < MAX_CLASS_DEPTH; at += 2) {
        struct buffer plain = {.arena = out->arena}, nested = {.arena = out->arena};
        if (!(at = read_members(&plain, &nested, at, end, depth))) return NULL;
        if (*at == ']' && !tests.length && !nested.length) {
            buffer_append_text(out, negated ? "[^" : "[");
            buffer_append_str(out, buffer_str(&plain));
            buffer_append_char(out, ']');
            return at + 1;
        }
        buffer_printf(&tests, plain.length ? "(?=[%s]%s)" : "(?=(?!)%s%s)", buffer_text(&plain), buffer_text(&nested));
        if (*at != ']') continue;
        buffer_printf(out, "(?:(?%c%s)(?s:.))", negated ? '!' : '=', buffer_text(&tests));
        return at + 1;
    }
    return NULL;
}

/* Drops the u of (?iu): PCRE2 always folds case by Unicode. */
static const char *translate_flags(struct buffer *out, const char *at) {
    const char *stop = at + 2 + strspn(at + 2, "imsux-");
    for (; at < stop; at++)
        if (*at != 'u') buffer_append_char(out, *at);
    return stop;
}

bool java_regex_translate(struct buffer *out, struct str source) {
    const char *at = source.data, *end = str_end(source);
    while (at && at < end) {
        if (*at == '\\')
            at = translate_escape(out, at, end, false);
        else if (*at == '[')
            at = translate_class(out, at, end, 0);
        else if (strncmp(at, "(?", 2) == 0)
            at = translate_flags(out, at);
        else
            buffer_append(out, at++, 1);
    }
    return at != NULL;
}
