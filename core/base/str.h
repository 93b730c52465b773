/* A view of bytes that something else owns. It is not NUL-terminated, and `data` may be NULL when it is empty. */
#pragma once

#include "core/base/base.h"

#include <string.h>
#include <strings.h>

struct str {
    const char *data;
    size_t length;
};

#define STR(literal) ((struct str){literal, sizeof(literal) - 1})
/* printf("%.*s", STR_ARGS(text)) */
#define STR_ARGS(text) (int)(text).length, (text).data ? (text).data : ""

static inline struct str str_of(const char *text) { return (struct str){text, strlen(text)}; }

/* memcpy that accepts NULL for no bytes, and returns the end of what it wrote. */
static inline char *bytes_put(void *out, const void *bytes, size_t length) {
    if (length) memcpy(out, bytes, length);
    return (char *)out + length;
}

/* bytes_put for loops over short strings: without a call, and without a branch among the lengths from 4 to 16. */
static ALWAYS_INLINE char *bytes_put_short(char *out, const char *bytes, size_t length) {
    if (LIKELY(length - 4 <= 12)) {
        size_t second = length / 8 * 4, last = length - 4;
        memcpy(out, bytes, 4);
        memcpy(out + second, bytes + second, 4);
        memcpy(out + last - second, bytes + last - second, 4);
        memcpy(out + last, bytes + last, 4);
        return out + length;
    }
    if (length - 16 > 16) return bytes_put(out, bytes, length);
    memcpy(out, bytes, 16);
    memcpy(out + length - 16, bytes + length - 16, 16);
    return out + length;
}

static inline bool str_equal(struct str a, struct str b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether it is the ASCII `word`, in any letter case. */
static inline bool str_is_word(struct str text, const char *word) {
    return text.length == strlen(word) && strncasecmp(text.data, word, text.length) == 0;
}

/* Compares the first and the last `width` bytes, at most 8, which is all of them up to twice that length. */
static ALWAYS_INLINE bool ends_equal(const char *a, const char *b, size_t length, size_t width) {
    uint64_t words[4] = {0};
    memcpy(&words[0], a, width);
    memcpy(&words[1], b, width);
    memcpy(&words[2], a + length - width, width);
    memcpy(&words[3], b + length - width, width);
    return !((words[0] ^ words[1]) | (words[2] ^ words[3]));
}

/* str_equal for the keys of hash tables, which are mostly too short to repay a call. */
static ALWAYS_INLINE bool key_equal(struct str a, struct str b) {
    if (a.length != b.length) return false;
    if (a.length - 8 <= 8) return ends_equal(a.data, b.data, a.length, 8);
    if (a.length - 16 > 16) return str_equal(a, b);
    return ends_equal(a.data, b.data, a.length - 8, 8) && ends_equal(a.data + 8, b.data + 8, a.length - 8, 8);
}

/* Takes `prefix`, which is not empty, off the start of `*text`. False when the text does not start with it. */
static inline bool str_take_prefix(struct str *text, struct str prefix) {
    if (text->length < prefix.length || memcmp(text->data, prefix.data, prefix.length) != 0) return false;
    *text = (struct str){text->data + prefix.length, text->length - prefix.length};
    return true;
}

/* Takes the first line off `*rest`, without its LF or CRLF. False when nothing is left. */
static inline bool str_take_line(struct str *rest, struct str *line) {
    if (!rest->length) return false;
    const char *end = memchr(rest->data, '\n', rest->length);
    *line = (struct str){rest->data, end ? (size_t)(end - rest->data) : rest->length};
    size_t taken = line->length + (end != NULL);
    *rest = (struct str){rest->data + taken, rest->length - taken};
    if (line->length && line->data[line->length - 1] == '\r') line->length--;
    return true;
}

/* Orders by unsigned bytes, as Spark does. */
static inline int str_compare(struct str a, struct str b) {
    size_t common = MIN(a.length, b.length);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}
