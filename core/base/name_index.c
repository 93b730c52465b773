#include "core/base/name_index.h"

#include "core/base/hash.h"

static uint32_t *slot_of(const struct name_index *index, struct str name) {
    for (size_t at = hash_bytes(name);; at++) {
        uint32_t *slot = &index->slots[at & (index->slot_count - 1)];
        if (*slot == 0 || str_equal(index->names[*slot - 1], name)) return slot;
    }
}

uint32_t name_index_add(struct name_index *index, struct str name) {
    if (index->count * 2 >= index->slot_count) {
        index->slot_count = MAX(16, index->slot_count * 2);
        index->slots = ARENA_ARRAY(index->arena, uint32_t, index->slot_count);
        for (uint32_t i = 0; i < index->count; i++) *slot_of(index, index->names[i]) = i + 1;
    }
    uint32_t *slot = slot_of(index, name);
    if (*slot == 0) {
        struct str copy = {arena_strndup(index->arena, name.data, name.length), name.length};
        ARENA_PUSH(index->arena, index->names, index->count, copy);
        *slot = (uint32_t)index->count;
    }
    return *slot - 1;
}

bool name_index_has(const struct name_index *index, struct str name) { return index->count && *slot_of(index, name); }
