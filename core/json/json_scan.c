#include "core/json/json_scan.h"

#include "core/json/json_read.h"
#include "core/text/hex.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "core/values/value_read.h"

/* Faults that have a message of their own, in place of "expected ...". */
static const char not_utf8[] = "UTF-8";
static const char too_deep[] = "less depth";

const char *json_fault(struct json_scanner *scanner, const char *at, const char *expected) {
    scanner->fault_at = at;
    scanner->fault = expected;
    return NULL;
}

/* What the byte after a backslash stands for; 0 for 'u' and for those that are no escape. */
static const char escapes[256] = {
    ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['\''] = '\'', ['b'] = '\b',
    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
};

static const char *skip_escape(struct json_scanner *scanner, const char *at) {
    if (at[1] == 'u' && hex_number(at + 2, 4) >= 0) return at + 6;
    if (escapes[(uint8_t)at[1]] && (at[1] != '\'' || scanner->dialect != JSON_FOR_SOURCES)) return at + 2;
    return json_fault(scanner, at, "an escape such as \\\\, \\n or \\u00e9");
}

/* Half a surrogate pair becomes '?', as in Spark. */
static const char *unescape_unicode(const char *at, char **out) {
    int64_t unit = hex_number(at + 2, 4);
    at += 6;
    if (unit >= 0xd800 && unit <= 0xdfff) {
        int64_t low = unit < 0xdc00 && at[0] == '\\' && at[1] == 'u' ? hex_number(at + 2, 4) : -1;
        bool paired = low >= 0xdc00 && low <= 0xdfff;
        unit = paired ? 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00) : '?';
        if (paired) at += 6;
    }
    *out = utf8_encode(*out, (uint32_t)unit);
    return at;
}

/* The escapes have been checked. */
static struct str unescape(struct arena *arena, struct str text) {
    char *start = arena_alloc(arena, text.length), *out = start;
    for (const char *at = text.data, *end = at + text.length; at < end;) {
        if (*at != '\\') {
            const char *stop = scan_string(at + 1, *end, false);
            out = bytes_put(out, at, (size_t)(stop - at));
            at = stop;
        } else if (at[1] == 'u') {
            at = unescape_unicode(at, &out);
        } else {
            *out++ = escapes[(uint8_t)at[1]];
            at += 2;
        }
    }
    return (struct str){start, (size_t)(out - start)};
}

/* From a byte outside ASCII to the next quote, backslash or control character. */
static const char *skip_unicode(struct json_scanner *scanner, const char *at, char quote) {
    const char *stop = scan_string(at, quote, false);
    const char *valid_end = at + utf8_valid_length((struct str){at, (size_t)(stop - at)});
    return valid_end == stop ? stop : json_fault(scanner, valid_end, not_utf8);
}

const char *json_finish_string(struct json_scanner *scanner, const char *opening, const char *at, struct arena *arena,
                               struct str *contents) {
    bool escaped = false;
    while (*at != *opening) {
        if (*at == '\\') {
            escaped = true;
            at = skip_escape(scanner, at);
        } else if ((uint8_t)*at >= 0x80) {
            at = skip_unicode(scanner, at, *opening);
        } else if ((uint8_t)*at >= 0x20 || (scanner->dialect == JSON_FOR_PATHS && at < scanner->end)) {
            at = scan_string(at + 1, *opening, true);
        } else {
            return json_fault(scanner, at, at < scanner->end ? "an escape for a control character" : "a closing quote");
        }
        if (!at) return NULL;
    }
    *contents = (struct str){opening + 1, (size_t)(at - opening - 1)};
    if (escaped && arena) *contents = unescape(arena, *contents);
    return at + 1;
}

static inline const char *skip_digits(struct json_scanner *scanner, const char *at) {
    unsigned count = scan_digits(at);
    if (UNLIKELY(!count)) return json_fault(scanner, at, "a digit");
    at += count;
    while (UNLIKELY(is_digit(*at))) at++;
    return at;
}

static const char *skip_number(struct json_scanner *scanner, const char *at) {
    at += *at == '-';
    if (UNLIKELY((at[0] == '0') & is_digit(at[1]))) return json_fault(scanner, at, "a number without leading zeros");
    at = skip_digits(scanner, at);
    if (at && *at == '.') at = skip_digits(scanner, at + 1);
    if (at && (*at | 0x20) == 'e') at = skip_digits(scanner, at + 1 + (at[1] == '-' || at[1] == '+'));
    return at;
}

size_t json_number_name_length(const char *at) {
    static const char *const names[] = {"NaN", "Infinity", "-Infinity", "+Infinity", "-INF", "+INF"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(at, names[i])) return strlen(names[i]);
    return 0;
}

static const char *skip_word(struct json_scanner *scanner, const char *at) {
    if (memcmp(at, "null", 4) == 0 || memcmp(at, "true", 4) == 0) return at + 4;
    if (memcmp(at, "false", 5) == 0) return at + 5;
    size_t length = scanner->dialect == JSON_FOR_PATHS ? 0 : json_number_name_length(at);
    if (length) return at + length;
    return json_fault(scanner, at, *at == '\'' ? "a string in double quotes" : "a value");
}

const char *json_scan_key(struct json_scanner *scanner, const char *at, struct arena *arena, struct str *name) {
    at = json_skip_space(scanner, at);
    if (!json_opens_string(scanner, at)) return json_fault(scanner, at, "a key in double quotes");
    at = json_scan_string(scanner, at, arena, name);
    if (!at) return NULL;
    at = json_skip_space(scanner, at);
    return *at == ':' ? json_skip_space(scanner, at + 1) : json_fault(scanner, at, "':'");
}

static const char *skip_members(struct json_scanner *scanner, const char *at, unsigned depth) {
    if (depth > JSON_MAX_DEPTH) return json_fault(scanner, at, too_deep);
    char closer = *at == '{' ? '}' : ']';
    bool closed;
    at = json_scan_opening(scanner, at, closer, &closed);
    while (at && !closed) {
        struct str name;
        if (closer == '}') at = json_scan_key(scanner, at, NULL, &name);
        if (at) at = json_skip_value(scanner, at, depth);
        if (at) at = json_scan_separator(scanner, at, closer, &closed);
    }
    return at;
}

const char *json_skip_value(struct json_scanner *scanner, const char *at, unsigned depth) {
    struct str contents;
    if (is_digit(at[*at == '-'])) return skip_number(scanner, at);
    if (json_opens_string(scanner, at)) return json_scan_string(scanner, at, NULL, &contents);
    return *at == '{' || *at == '[' ? skip_members(scanner, at, depth + 1) : skip_word(scanner, at);
}

const char *json_fault_message(const struct json_scanner *scanner, const char *start, struct arena *arena) {
    const char *at = scanner->fault_at;
    size_t byte = (size_t)(at - start) + 1;
    if (at >= scanner->end)
        return arena_printf(arena, "invalid JSON: the record ends where %s should be", scanner->fault);
    if (scanner->fault == too_deep)
        return arena_printf(arena, "the JSON nests more than %d deep at byte %zu", JSON_MAX_DEPTH, byte);
    const char *found = value_excerpt(arena, (struct str){at, MIN((size_t)(scanner->end - at), 20)});
    if (scanner->fault == not_utf8)
        return arena_printf(arena, "invalid UTF-8 at byte %zu (%s); save the data as UTF-8", byte, found);
    return arena_printf(arena, "invalid JSON at byte %zu: expected %s, found %s", byte, scanner->fault, found);
}
