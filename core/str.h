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

/* Orders by unsigned bytes, as Spark does. */
static inline int str_compare(struct str a, struct str b) {
    size_t common = MIN(a.length, b.length);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}
