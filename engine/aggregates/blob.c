#include "engine/aggregates/blob.h"

#include "config/size_text.h"
#include "core/base/budget.h"

/* A blob that moves often costs more than its spare room does, while it is this small. */
#define DOUBLED_BYTES 512

const char *heap_limit_text(const struct heap *heap) {
    if (heap->limit >= (int64_t)MAX_VALUE_BYTES) return "the 2 GiB that one key may take; group by more keys";
    return arena_printf(heap->scratch,
                        "memory_limit for one key, which may take %s while that is %s; raise memory_limit",
                        size_text(heap->limit).text, size_text((int64_t)budget_limit(budget_current())).text);
}

bool heap_fail_too_large(const struct heap *heap) {
    return error_set(heap->err, ERR_FATAL,
                     "step '%s': %s has outgrown %s, aggregate smaller values, or use a window that slides less often",
                     heap->step_id, heap->label, heap_limit_text(heap));
}

static bool make_room(const struct heap *heap, struct blob_ref ref, uint64_t length) {
    struct state_entry *entry = ref.entry;
    struct blob old = *blob_of(ref);
    uint64_t others = entry->value_length - group_header(entry)->garbage - old.room;
    if (others + length > (uint64_t)heap->limit) return heap_fail_too_large(heap);

    /* The last blob grows where it is, and the store amortises that. Any other moves to the end, with room to spare. */
    bool is_last = old.room && old.offset + old.room == entry->value_length;
    uint64_t offset = is_last ? old.offset : entry->value_length;
    uint64_t room =
        blob_round_up(is_last ? length : length + (old.length < DOUBLED_BYTES ? old.length : old.length / 2));
    if (offset + room > MAX_VALUE_BYTES) return heap_fail_too_large(heap);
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
