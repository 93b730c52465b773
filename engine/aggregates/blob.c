#include "engine/aggregates/blob.h"

#include "config/size_text.h"

/* A blob that moves often costs more than its spare room does, while it is this small. */
#define DOUBLED_BYTES 512

bool heap_fail_too_large(const struct heap *heap, const struct state_entry *entry, uint32_t offset, const char *what,
                         uint64_t bytes, const char *advice) {
    const char *limit = "that is more than the 2 GiB that one group can ever have;";
    if (bytes <= MAX_VALUE_BYTES && bytes > (uint64_t)heap->limit)
        limit = arena_printf(heap->scratch, "this memory_limit allows %s; raise it to at least %ju MiB, or",
                             size_text(heap->limit).text, (uintmax_t)(2 * bytes >> 20) + 1);
    return error_set(heap->err, ERR_FATAL, "step '%s': for %s, %s would take %s, and %s %s", heap->step_id,
                     heap->group_text(heap->owner, entry, offset, heap->scratch), what, size_text((int64_t)bytes).text,
                     limit, advice);
}

static bool fail_to_grow(const struct heap *heap, struct blob_ref ref, uint64_t bytes) {
    return heap_fail_too_large(heap, ref.entry, ref.at,
                               arena_printf(heap->scratch, "%s and the rest of its key's state", heap->label), bytes,
                               "compute fewer aggregates or smaller values");
}

static bool make_room(const struct heap *heap, struct blob_ref ref, uint64_t length) {
    struct state_entry *entry = ref.entry;
    struct blob old = *blob_of(ref);
    uint64_t others = entry->value_length - group_header(entry)->garbage - old.room;
    if (others + length > (uint64_t)heap->limit) return fail_to_grow(heap, ref, others + length);

    /* The last blob grows where it is, and the store amortises that. Any other moves to the end, with room to spare. */
    bool is_last = old.room && old.offset + old.room == entry->value_length;
    uint64_t offset = is_last ? old.offset : entry->value_length;
    uint64_t room =
        blob_round_up(is_last ? length : length + (old.length < DOUBLED_BYTES ? old.length : old.length / 2));
    if (offset + room > MAX_VALUE_BYTES) return fail_to_grow(heap, ref, offset + room);
    state_resize(heap->shard, entry, (uint32_t)(offset + room));
    if (!is_last) {
        memcpy(entry->value + offset, entry->value + old.offset, old.length);
        group_header(entry)->garbage += old.room;
    }
    *blob_of(ref) = (struct blob){(uint32_t)offset, old.length, (uint32_t)room};
    return true;
}

bool blob_resize(const struct heap *heap, struct blob_ref ref, uint64_t length) {
    if (length > blob_of(ref)->room && !make_room(heap, ref, length)) return false;
    struct blob *blob = blob_of(ref);
    if (length < blob->length) memset(blob_data(ref) + length, 0, blob->length - length);
    blob->length = (uint32_t)length;
    return true;
}

void blob_abandon(struct blob_ref ref) {
    group_header(ref.entry)->garbage += blob_of(ref)->room;
    *blob_of(ref) = (struct blob){0};
}

bool blob_assign(const struct heap *heap, struct blob_ref ref, struct str bytes) {
    if (!blob_resize(heap, ref, bytes.length)) return false;
    bytes_put(blob_data(ref), bytes.data, bytes.length);
    return true;
}
