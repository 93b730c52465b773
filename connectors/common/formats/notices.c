#include "connectors/common/formats/notices.h"

#include "core/base/hash.h"

bool notice_is_due(const struct decoder *decoder, struct str subject) {
    uint64_t hash = hash_bytes(subject) | 1;
    for (size_t i = 0; decoder->reporter && i < COUNT_OF(decoder->notices->hashes); i++) {
        uint64_t found = decoder->notices->hashes[i];
        if (!found && atomic_compare_exchange_strong(&decoder->notices->hashes[i], &found, hash)) return true;
        if (found == hash) break;
    }
    return false;
}

const char *origin_text(struct input_origin origin, struct arena *arena) {
    if (origin.file) return origin.file;
    return origin.topic ? arena_printf(arena, "topic %s", origin.topic) : "a message";
}
