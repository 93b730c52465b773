/* Unsigned integers in seven bits a byte, lowest first (LEB128). */
#pragma once

#include "core/base/base.h"

#define VARINT_MAX_SIZE 10

static inline size_t varint_size(uint64_t value) {
    size_t size = 1;
    for (; value >= 0x80; value >>= 7) size++;
    return size;
}

static inline char *varint_put(char *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}

/* For bytes that we wrote and have verified: it checks no bound. */
static inline const char *varint_get(const char *in, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = (uint8_t)*in++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return in;
    }
}
