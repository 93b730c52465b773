#include "engine/aggregates/blob.h"

static bool make_room(const struct heap *heap, struct blob_ref ref, uint64_t length) {
    struct state_entry *entry = ref.entry;
    struct blob old = *blob_of(ref);
    uint64_t others = entry->value_length - group_header(entry)->garbage - old.room;
    if (others + length > (uint64_t)heap->limit) return false;

    /* The last blob grows where it is, and the store amortises that. Any other moves to the end, with room to spare. */
    bool is_last = old.room && old.offset + old.room == entry->value_length;
    uint64_t offset = is_last ? old.offset : entry->value_length;
    uint64_t room = blob_round_up(is_last ? length : length + old.length / 2);
    if (offset + room > MAX_VALUE_BYTES) return false;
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

char *blob_extend(const struct heap *heap, struct blob_ref ref, uint64_t extra) {
    uint32_t length = blob_of(ref)->length;
    return blob_resize(heap, ref, length + extra) ? blob_data(ref) + length : NULL;
}

bool blob_assign(const struct heap *heap, struct blob_ref ref, struct str bytes) {
    if (!blob_resize(heap, ref, bytes.length)) return false;
    bytes_put(blob_data(ref), bytes.data, bytes.length);
    return true;
}
