/*
 * Buffers that share a bounded amount of memory. When they pass it, their bytes overflow into one temporary file. It is
 * for output that has to wait: any number of buffers, each written in order and read from its start.
 */
#pragma once

#include "core/base/budget.h"
#include "core/base/buffer.h"
#include "core/base/error.h"

#include <sys/queue.h>

/* A part of the current budget, and where what does not fit in it may go. Zeroed, it is all of it, and nowhere. */
struct room {
    size_t parts;
    const char *beside; /* As for temp_file_open. */
};

static inline struct room room_part(struct room room, size_t parts) {
    return (struct room){MAX(room.parts, 1) * parts, room.beside};
}
static inline size_t room_bytes(struct room room, size_t most) { return budget_share(MAX(room.parts, 1), most); }

/* Any thread may use it. Appends to one buffer may come from several, but not while it is read or cleared. */
struct overflow;

struct overflow *overflow_new(struct room room);
/* It frees the bytes of its buffers too. So one that still holds any must not be gone. */
void overflow_free(struct overflow *overflow);
/* One that is freed with `owner`, before the buffers that live there. */
struct overflow *overflow_new_in(struct arena *owner, struct room room);

/* Zeroed, it is empty. It must not move while it holds bytes. */
struct overflow_buffer {
    size_t size;

    /* The rest is private. */
    size_t file_bytes;
    int64_t first, last; /* Where its stretches in the file start. */
    struct buffer waiting;
    LIST_ENTRY(overflow_buffer) link; /* While `waiting` has memory. */
};

bool overflow_append(struct overflow *overflow, struct overflow_buffer *buffer, struct str bytes, struct error *err);
/* Whether some of its bytes are in the file. */
bool overflow_has_spilled(struct overflow *overflow, const struct overflow_buffer *buffer);
void overflow_clear(struct overflow *overflow, struct overflow_buffer *buffer);

/* `bytes` are those of one or more whole appends. They are aligned to 16 bytes, and last for the call. */
typedef bool overflow_visitor(void *context, struct str bytes, struct error *err);
/* The visitor may append to other buffers. */
bool overflow_read(struct overflow *overflow, struct overflow_buffer *buffer, overflow_visitor *visit, void *context,
                   struct error *err);
/* Moves all its bytes into `out`, which is empty. */
bool overflow_take(struct overflow *overflow, struct overflow_buffer *buffer, struct buffer *out, struct error *err);
