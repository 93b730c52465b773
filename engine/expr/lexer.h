/* Cuts Spark SQL text into tokens. Keywords are ordinary words: the parser decides by their place. */
#pragma once

#include "core/base/arena.h"
#include "core/base/str.h"
#include "core/text/snippet.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,   /* A name or a keyword. */
    TOKEN_NAME,   /* A name in backquotes, never a keyword. */
    TOKEN_NUMBER, /* With its suffix: 10L, 1.5e3BD. */
    TOKEN_STRING,
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    size_t start, end; /* Offsets in the source. */
    struct str text;   /* Without quotes and escapes. A NUL follows it. */
};

/* The tokens of `source`, the last of them TOKEN_END, or NULL. */
const struct token *lex(struct snippet source, struct arena *arena, struct error *err);
