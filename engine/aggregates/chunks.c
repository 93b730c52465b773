#include "engine/aggregates/chunks.h"

#include "core/base/varint.h"

#define KEY_BYTES (2 * VARINT_MAX_SIZE + 1)

static struct str chunk_key(char *room, const struct chunks *chunks, uint64_t number) {
    char *end = varint_put(room, chunks->id);
    *end++ = 0;
    return (struct str){room, (size_t)(varint_put(end, number) - room)};
}

struct chunks chunks_new(struct cell cell, const struct heap *heap) {
    return (struct chunks){.id = state_new_id(heap->shard),
                           .expiry_us = heap->closes_at ? heap->closes_at(heap->owner, cell) : EXPIRES_NEVER};
}

char *chunks_add(struct chunks *chunks, size_t length, const struct heap *heap) {
    ASSERT(length <= UINT32_MAX);
    struct state_shard *parts = heap_parts(heap);
    char room[KEY_BYTES];
    struct state_key key = state_key_in(parts, chunk_key(room, chunks, chunks->count), chunks->expiry_us);
    struct state_entry *chunk;
    bool created;
    if (!state_spill_if_short(parts, heap->err) || !state_upsert(parts, &key, 1, 0, &chunk, &created, heap->err))
        return NULL;
    ASSERT(created);
    /* A value that is apart from its key is freed when it is deleted, and not only when that is written. */
    state_resize(parts, chunk, (uint32_t)length);
    chunks->count++;
    chunks->bytes += length;
    return chunk->value;
}

bool fail_missing_part(const struct heap *heap) {
    return error_set(
        heap->err, ERR_FATAL,
        "step '%s': a part of %s is missing from the checkpoint, which is damaged; restore it from a backup",
        heap->step_id, heap->label);
}

bool chunks_read(const struct chunks *chunks, uint64_t number, struct str *bytes, const struct heap *heap) {
    struct state_shard *parts = heap_parts(heap);
    char room[KEY_BYTES];
    struct state_entry *chunk;
    if (!state_spill_if_short(parts, heap->err) ||
        !state_find(parts, chunk_key(room, chunks, number), &chunk, heap->err))
        return false;
    if (chunk)
        *bytes = (struct str){chunk->value, chunk->value_length};
    else
        fail_missing_part(heap);
    return chunk != NULL;
}

bool chunks_delete(const struct chunks *chunks, uint64_t number, const struct heap *heap) {
    struct state_shard *parts = heap_parts(heap);
    char room[KEY_BYTES];
    struct state_key key = state_key_in(parts, chunk_key(room, chunks, number), chunks->expiry_us);
    state_delete_key(parts, &key);
    return state_spill_if_short(parts, heap->err);
}

bool chunks_delete_all(struct chunks *chunks, const struct heap *heap) {
    for (uint64_t number = 0; number < chunks->count; number++)
        if (!chunks_delete(chunks, number, heap)) return false;
    chunks->count = chunks->bytes = 0;
    return true;
}
