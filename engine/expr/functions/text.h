/* What the functions on text share. */
#pragma once

#include "core/text/utf8.h"
#include "engine/expr/function.h"

static inline void buffer_append_str(struct buffer *out, struct str text) {
    buffer_append(out, text.data, text.length);
}

static inline void buffer_append_code_point(struct buffer *out, uint32_t code) {
    buffer_end_at(out, utf8_encode(buffer_reserve(out, UTF8_MAX_SIZE), code));
}

/* The first place from `from` on, and before `end`, where `part` stands; or NULL. */
static inline const char *text_find(const char *from, const char *end, struct str part) {
    if (part.length == 1) return memchr(from, *part.data, (size_t)(end - from));
    return memmem(from, (size_t)(end - from), part.data, part.length);
}

/* 0 to 35 for a digit or a letter, else 36. */
int digit_value(char digit);
struct str text_in_upper_case(struct arena *arena, struct str text);
