/*
 * A blob is a part of an accumulator that grows, such as the items of collect_list. Blobs lie at the end of a state
 * entry's value and are found by their offset in it, so the value may be moved, stored and read back.
 */
#pragma once

#include "core/base/arena.h"
#include "state/keyed.h"

/* Half of what a 32-bit length can hold, which leaves room to add cells. */
#define MAX_VALUE_BYTES (UINT64_C(1) << 31)

/* The start of every value. The cells follow it, and the blobs follow them. It is part of the checkpoint's format. */
struct group_header {
    uint32_t layout;  /* Which list of accumulators its cells hold. */
    uint32_t room;    /* Cells, used or not. */
    uint32_t garbage; /* Bytes among the blobs that nothing refers to. */
    union {
        uint32_t count; /* Sessions: the first `count` cells are in use. */
        struct {
            uint16_t present; /* Without sessions: a bit for each cell in use. */
            uint16_t touched; /* A bit for each cell that update mode has yet to emit. */
        };
    };
};

static inline struct group_header *group_header(const struct state_entry *entry) { return (void *)entry->value; }

/* Zeroed, it is empty. Bytes from `length` to `room` are zero. */
struct blob {
    uint32_t offset, length, room;
};

/* A group's cell, paired with a row: the input row to add to it, or the output row that gets its results. */
struct cell {
    struct state_entry *entry;
    uint32_t offset; /* In the entry's value. */
    uint32_t row;
};

/* What a thread needs in order to grow the values of one shard, and to reach their parts. */
struct heap {
    struct state_shard *shard;
    struct arena *scratch; /* Lasts for one update or merge. While results are read, it is their arena. */
    int64_t limit;         /* The most bytes that one value may need. */
    struct error *err;     /* Set by whatever takes a heap and fails. */
    /* When a group will close. NULL where that time may move. */
    int64_t (*closes_at)(const void *owner, struct cell cell);
    /* For messages: which group the byte at `offset` of an entry or a view belongs to, as "the group k = 1". */
    const char *(*group_text)(const void *owner, const struct state_entry *entry, uint32_t offset, struct arena *arena);
    const void *owner;
    const char *step_id, *label; /* For messages: whose turn it is. groups.c sets them. */
};

/*
 * Stops the pipeline, since `what` ("the state") of the group at `offset` in the entry would take `bytes`. `advice`
 * names what helps besides more memory. Returns false.
 */
bool heap_fail_too_large(const struct heap *heap, const struct state_entry *entry, uint32_t offset, const char *what,
                         uint64_t bytes, const char *advice);

/* Refers to a blob by offset, so it stays valid when the value moves. */
struct blob_ref {
    struct state_entry *entry;
    uint32_t at; /* The offset of the `struct blob` in the value. */
};

static inline struct blob *blob_of(struct blob_ref ref) { return (void *)(ref.entry->value + ref.at); }
/* Aligned to 8 bytes. Stale once any blob of the entry has been resized. */
static inline char *blob_data(struct blob_ref ref) { return ref.entry->value + blob_of(ref)->offset; }
static inline struct str blob_str(struct blob_ref ref) { return (struct str){blob_data(ref), blob_of(ref)->length}; }
static inline struct str blob_copy(struct arena *arena, struct blob_ref ref) {
    return (struct str){arena_copy(arena, blob_data(ref), blob_of(ref)->length), blob_of(ref)->length};
}
static inline uint64_t blob_round_up(uint64_t length) { return (length + 7) & ~UINT64_C(7); }

/* Keeps the old bytes and adds zeros; growth is amortised. False when the value would pass the heap's limit. */
bool blob_resize(const struct heap *heap, struct blob_ref ref, uint64_t length);
/* Adds `extra` zero bytes and returns them, or NULL at the limit. */
static inline char *blob_extend(const struct heap *heap, struct blob_ref ref, uint64_t extra) {
    struct blob *blob = blob_of(ref);
    uint32_t length = blob->length;
    if (length + extra <= blob->room)
        blob->length += (uint32_t)extra;
    else if (!blob_resize(heap, ref, length + extra))
        return NULL;
    return blob_data(ref) + length;
}
/* Empties it and gives up its room. The bytes stay where they are until the value is repacked. */
void blob_abandon(struct blob_ref ref);
/* Replaces the contents with `bytes`, which lie outside the entry. */
bool blob_assign(const struct heap *heap, struct blob_ref ref, struct str bytes);
