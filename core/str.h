/* A view of bytes that something else owns. It is not NUL-terminated, and `data` may be NULL when it is empty. */
#pragma once

#include "core/base.h"

#include <string.h>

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

static inline bool str_equal(struct str a, struct str b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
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
