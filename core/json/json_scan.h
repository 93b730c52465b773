/*
 * JSON's syntax, for json_read.c and json_walk.c. A control character follows the text, then ARENA_SLACK readable
 * bytes, so that loops stop without comparing with `end`. A function that takes `at` returns the end of what it
 * read, or NULL after noting a fault.
 */
#pragma once

#include "core/base/arena.h"
#include "core/text/text_scan.h"

enum json_dialect {
    JSON_FOR_SOURCES,   /* RFC 8259, and NaN and the infinities. */
    JSON_FOR_FROM_JSON, /* Also strings in single quotes. */
    JSON_FOR_PATHS,     /* Single quotes and control characters in strings, but no NaN. */
};

struct json_scanner {
    const char *end;
    enum json_dialect dialect;
    const char *fault_at, *fault; /* What was expected there. */
};

const char *json_fault(struct json_scanner *scanner, const char *at, const char *expected);

static inline const char *json_skip_space(const struct json_scanner *scanner, const char *at) {
    while ((uint8_t)*at <= ' ' && at < scanner->end && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')) at++;
    return at;
}

static inline bool json_opens_string(const struct json_scanner *scanner, const char *at) {
    return *at == '"' || (*at == '\'' && scanner->dialect != JSON_FOR_SOURCES);
}

/* The rest of a string, from its first byte that is not plain ASCII. With an arena, gives its unescaped `*contents`. */
const char *json_finish_string(struct json_scanner *scanner, const char *opening, const char *at, struct arena *arena,
                               struct str *contents);

/* `at` is an opening quote. `*contents` is a view of the text unless it has escapes. */
static inline const char *json_scan_string(struct json_scanner *scanner, const char *at, struct arena *arena,
                                           struct str *contents) {
    const char *stop = scan_string(at + 1, *at, true);
    if (UNLIKELY(*stop != *at)) return json_finish_string(scanner, at, stop, arena, contents);
    *contents = (struct str){at + 1, (size_t)(stop - at - 1)};
    return stop + 1;
}

/* The length of the NaN or infinity that is spelled at `at`, or 0. */
size_t json_number_name_length(const char *at);
/* Any value, with no space before it, that stands inside `depth` arrays and objects. */
const char *json_skip_value(struct json_scanner *scanner, const char *at, unsigned depth);
/* A key, its colon, and the space around them. `arena` and `name` are as for a string. */
const char *json_scan_key(struct json_scanner *scanner, const char *at, struct arena *arena, struct str *name);

/* After a member: skips a comma and the space after it, or `closer`, and then sets `*closed`. */
static inline const char *json_scan_separator(struct json_scanner *scanner, const char *at, char closer, bool *closed) {
    at = json_skip_space(scanner, at);
    *closed = *at == closer;
    if (*closed) return at + 1;
    if (*at == ',') return json_skip_space(scanner, at + 1);
    return json_fault(scanner, at, closer == '}' ? "',' or '}'" : "',' or ']'");
}

/* Skips an opening bracket and the space after it; of an empty array or object also `closer`, and sets `*closed`. */
static inline const char *json_scan_opening(const struct json_scanner *scanner, const char *at, char closer,
                                            bool *closed) {
    at = json_skip_space(scanner, at + 1);
    *closed = *at == closer;
    return at + *closed;
}

/* The fault in words, with its place in the text that begins at `start`. */
const char *json_fault_message(const struct json_scanner *scanner, const char *start, struct arena *arena);
