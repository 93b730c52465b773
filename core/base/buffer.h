/* Bytes that grow. A zeroed buffer is empty and lives on the heap; one with `arena` set lives there instead. */
#pragma once

#include "core/base/arena.h"
#include "core/base/str.h"

struct buffer {
    char *data;
    size_t length, capacity;
    struct arena *arena;
};

void buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);
#define AUTO_BUFFER CLEANUP(buffer_free)

/* Makes room for `extra` more bytes and returns where they go. The caller then advances `length`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (UNLIKELY(buffer->capacity - buffer->length <= extra)) buffer_grow(buffer, extra);
    return buffer->data + buffer->length;
}

/* After writing into reserved room: `end` is just past the last byte written. */
static inline void buffer_end_at(struct buffer *buffer, const char *end) {
    buffer->length = (size_t)(end - buffer->data);
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t length) {
    bytes_put(buffer_reserve(buffer, length), bytes, length);
    buffer->length += length;
}

static inline void buffer_append_char(struct buffer *buffer, char byte) { buffer_append(buffer, &byte, 1); }
static inline void buffer_append_text(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}
/* Between two `quote`s, and with each one inside doubled, as SQL and YAML do. */
void buffer_append_quoted(struct buffer *buffer, const char *text, char quote);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);

static inline struct str buffer_str(const struct buffer *buffer) { return (struct str){buffer->data, buffer->length}; }
/* The contents with a NUL after them. */
static inline const char *buffer_text(struct buffer *buffer) {
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}
