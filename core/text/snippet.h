/*
 * Text from a pipeline file that remembers where each byte stood, so that an error can point inside an expression,
 * and which bytes came from variables.
 */
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"

/* Where a variable's value stands in a snippet. A variable in another's default lies inside that one. */
struct variable {
    size_t start, end;
    const char *reference; /* What stood between the braces. */
    bool secret;
    char quote; /* Set by sql_quote_variables: what encloses it, with '-' for a comment; 0 for nothing. */
};

struct snippet {
    const char *text;                 /* NUL-terminated; NULL for an option that was not given. */
    const struct pos *where;          /* One for each byte and one for the end; NULL for text that no file holds. */
    const struct variable *variables; /* In the order in which their references begin. */
    size_t variable_count;
};

static inline struct snippet snippet_of(const char *text) { return (struct snippet){text, NULL}; }

static inline struct pos snippet_pos(struct snippet snippet, size_t offset) {
    return snippet.where ? snippet.where[offset] : (struct pos){0};
}

/* A copy of the bytes from `start` up to `end`, with their places and their parts of variables. */
struct snippet snippet_slice(struct snippet snippet, size_t start, size_t end, struct arena *arena);
/* Whether any of those bytes is a secret's. */
bool snippet_has_secret(struct snippet snippet, size_t start, size_t end);
/* Those bytes, with "***" for each secret. */
const char *snippet_shown(struct snippet snippet, size_t start, size_t end, struct arena *arena);
