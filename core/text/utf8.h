/* UTF-8. No function here reads outside the text that it gets, whether that is valid or not. */
#pragma once

#include "core/base/str.h"

#define UTF8_MAX_SIZE 4
#define UTF8_REPLACEMENT 0xfffdU

static inline bool utf8_is_continuation(char byte) { return ((uint8_t)byte & 0xc0) == 0x80; }
bool utf8_is_ascii(struct str text);
/* How many leading bytes are valid: no overlong form, no surrogate, nothing above U+10FFFF. */
size_t utf8_valid_length(struct str text);
static inline bool utf8_is_valid(struct str text) { return utf8_valid_length(text) == text.length; }
/* The size of the character at `at`, which is before `end`; 0 when it is not valid. */
size_t utf8_valid_size(const char *at, const char *end);

/* The start of the next character; `at` is before `end`. As in Spark the first byte decides; a bad one is 1. */
static inline const char *utf8_next(const char *at, const char *end) {
    uint8_t lead = (uint8_t)*at;
    size_t size = lead < 0xc2 || lead > 0xf4 ? 1 : 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0);
    return at + MIN(size, (size_t)(end - at));
}
/* The start of the character that ends at `at`, which is after `start`. */
const char *utf8_previous(const char *start, const char *at);
/* Characters, as utf8_next steps. */
size_t utf8_length(struct str text);
/* The bytes that the first `count` characters take; all of them when there are fewer. */
size_t utf8_offset(struct str text, size_t count);

/* Whether it ends a line, drives a terminal or turns the direction of what follows. */
static inline bool disturbs_terminal(uint32_t code_point) {
    return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) ||
           (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
}

/* Reads the character at `at`, which is before `end`, and returns its end. Bad bytes give UTF8_REPLACEMENT. */
const char *utf8_decode(const char *at, const char *end, uint32_t *code_point);
/* Returns the end of what it wrote. A surrogate or a value above U+10FFFF is written as UTF8_REPLACEMENT. */
char *utf8_encode(char *out, uint32_t code_point);
