/*
 * What an accumulator has moved out of its group's entry: a row of chunks, each an entry of FAMILY_PARTS that is
 * written once. So a commit writes only the new ones, and a group may be larger than memory. Any call here may spill
 * that family, and none moves the group's own entry.
 */
#pragma once

#include "engine/aggregates/accumulator.h"

/* Bytes that wait in the entry before they become a chunk. More cost more to rewrite, and fewer cost more entries. */
#define INLINE_BYTES 2048

/* A chunk's key is the id as a varint, a zero byte, and its number as a varint. All this is part of the format. */
struct chunks {
    uint64_t id, count, bytes;
    int64_t expiry_us; /* When the group closes, if that is known. Otherwise the owner must delete them. */
};

static inline struct state_shard *heap_parts(const struct heap *heap) {
    return state_family(heap->shard, FAMILY_PARTS);
}

struct chunks chunks_new(struct cell cell, const struct heap *heap);
/* Adds a chunk for the caller to fill, or returns NULL. */
char *chunks_add(struct chunks *chunks, size_t length, const struct heap *heap);
/* `*bytes` lasts until the next call here. */
bool chunks_read(const struct chunks *chunks, uint64_t number, struct str *bytes, const struct heap *heap);
/* These two read nothing. */
bool chunks_delete(const struct chunks *chunks, uint64_t number, const struct heap *heap);
bool chunks_delete_all(struct chunks *chunks, const struct heap *heap);

/* For a part that the store should have had. Returns false. */
bool fail_missing_part(const struct heap *heap);
