/* Changes as a round holds them while it is read. */
#pragma once

#include "core/base/arena.h"
#include "core/base/str.h"

/*
 * The winning change of one key so far. `bytes` holds its sequence, its row, any `unchanged` flags, and its
 * provenance unless that is shared.
 */
struct change {
    struct str key;
    uint64_t hash, number;
    char *bytes;
    size_t capacity, row_at, unchanged_at;
    struct str provenance;
    bool is_partial;        /* It leaves some columns as they were. */
    struct change *earlier; /* The latest change before it that has a value for one of those, and so on. */
};

struct change_parts {
    uint64_t number;
    struct str sequence, row, provenance;
    struct str unchanged;   /* Empty, or a flag for each column. */
    bool shares_provenance; /* It lasts as long as the change, and is not copied. */
};

/* Keeps the key, and the room that the change had. */
static inline void change_fill(struct arena *arena, struct change *change, const struct change_parts *parts) {
    change->number = parts->number;
    change->row_at = parts->sequence.length;
    change->unchanged_at = change->row_at + parts->row.length;
    change->is_partial = parts->unchanged.length > 0;
    change->earlier = NULL;
    size_t length =
        change->unchanged_at + parts->unchanged.length + (parts->shares_provenance ? 0 : parts->provenance.length);
    if (!change->bytes || length > change->capacity) {
        change->capacity = MAX(length, 2 * change->capacity);
        change->bytes = arena_alloc(arena, change->capacity);
    }
    char *at = bytes_put(change->bytes, parts->sequence.data, parts->sequence.length);
    at = bytes_put(at, parts->row.data, parts->row.length);
    at = bytes_put(at, parts->unchanged.data, parts->unchanged.length);
    change->provenance = parts->provenance;
    if (parts->shares_provenance) return;
    change->provenance.data = at;
    bytes_put(at, parts->provenance.data, parts->provenance.length);
}

/* A flag for each column, or NULL. */
static inline uint8_t *change_unchanged(const struct change *change) {
    return change->is_partial ? (uint8_t *)change->bytes + change->unchanged_at : NULL;
}
