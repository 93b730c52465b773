/* Numbers distinct names from 0, in the order in which they first come. */
#pragma once

#include "core/base/arena.h"
#include "core/base/str.h"

/* Zeroed but for `arena`, it is empty. */
struct name_index {
    struct arena *arena;
    struct str *names; /* Copies, each followed by a NUL. */
    size_t count;
    uint32_t *slots; /* A name's number plus 1, or 0. */
    size_t slot_count;
};

uint32_t name_index_add(struct name_index *index, struct str name);
bool name_index_has(const struct name_index *index, struct str name);
