/*
 * Bytes that are too many for memory, in a temporary file that is mapped. Whoever reads or writes them says how many,
 * and they leave memory again before those add up to much.
 */
#pragma once

#include "core/base/error.h"
#include "core/base/str.h"

/* The kernel maps this much around a byte that is read. */
#define MAPPING_FAULT_BYTES ((size_t)64 << 10)
#define MAPPING_RESIDENT_BYTES ((size_t)256 << 10)

/* Zeroed, it is closed. */
struct mapping {
    char *data; /* Readable slack follows. */
    size_t length;
    size_t touched; /* Since it last left memory. */
};

/* `beside` is as for temp_file_open. */
bool mapping_open(struct mapping *mapping, size_t length, const char *beside, struct error *err);
/* After `bytes` of it were read or written. A closed one ignores it. */
void mapping_touch(struct mapping *mapping, size_t bytes);
void mapping_close(struct mapping *mapping);

static inline size_t mapping_held_bytes(const struct mapping *mapping) {
    return mapping->data ? MAPPING_RESIDENT_BYTES : 0;
}
