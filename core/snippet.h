/* Text from a pipeline file that remembers where each byte stood, so that an error can point inside an expression. */
#pragma once

#include "core/error.h"

struct snippet {
    const char *text;        /* NUL-terminated; NULL for an option that was not given. */
    const struct pos *where; /* One for each byte and one for the end; NULL for text that no file holds. */
};

static inline struct snippet snippet_of(const char *text) { return (struct snippet){text, NULL}; }

static inline struct pos snippet_pos(struct snippet snippet, size_t offset) {
    return snippet.where ? snippet.where[offset] : (struct pos){0};
}
