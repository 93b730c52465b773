#include "core/base/buffer.h"

#include "core/base/memory.h"

#include <stdio.h>

void buffer_grow(struct buffer *buffer, size_t extra) {
    /* A large append is mostly followed by small ones, which should not double the buffer. */
    size_t needed = buffer->length + extra + 1, capacity = MAX(MAX(2 * buffer->capacity, 64), needed + needed / 8);
    if (buffer->arena) {
        char *data = arena_alloc(buffer->arena, capacity);
        bytes_put(data, buffer->data, buffer->length);
        buffer->data = data;
    } else {
        buffer->data = mem_resize(buffer->data, capacity + ARENA_SLACK);
    }
    buffer->capacity = capacity;
}

void buffer_free(struct buffer *buffer) {
    if (!buffer->arena) mem_free(buffer->data);
    *buffer = (struct buffer){.arena = buffer->arena};
}

void buffer_append_quoted(struct buffer *buffer, const char *text, char quote) {
    buffer_append_char(buffer, quote);
    for (; *text; text++) buffer_append(buffer, (char[]){*text, quote}, *text == quote ? 2 : 1);
    buffer_append_char(buffer, quote);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    for (size_t room = 128;;) {
        va_list args;
        va_start(args, format);
        int length = vsnprintf(buffer_reserve(buffer, room), room, format, args);
        va_end(args);
        if (length < 0) return;
        if ((size_t)length < room) {
            buffer->length += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}
