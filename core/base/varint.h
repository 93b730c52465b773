/* Unsigned integers in seven bits a byte, lowest first (LEB128). */
#pragma once

#include "core/base/buffer.h"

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

static inline void varint_append(struct buffer *out, uint64_t value) {
    buffer_end_at(out, varint_put(buffer_reserve(out, VARINT_MAX_SIZE), value));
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

/* For input. Returns the number's end, or NULL when it runs past `end` or past 64 bits. */
static inline const char *varint_read(const char *in, const char *end, uint64_t *value) {
    uint64_t bits = 0;
    for (unsigned shift = 0; LIKELY(in != end); shift += 7) {
        uint8_t byte = (uint8_t)*in++;
        if (UNLIKELY(shift == 63 && byte > 1)) break;
        *value = bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return in;
    }
    return NULL;
}

/* varint_read that takes the number off the start of `*bytes`. */
static inline bool varint_take(struct str *bytes, uint64_t *value) {
    const char *end = bytes->length ? varint_read(bytes->data, bytes->data + bytes->length, value) : NULL;
    if (end) *bytes = (struct str){end, bytes->length - (size_t)(end - bytes->data)};
    return end != NULL;
}

/* Maps 0, -1, 1, -2 to 0, 1, 2, 3, so that small signed numbers make short varints. */
static inline uint64_t zigzag_encode(int64_t value) { return (uint64_t)value << 1 ^ (uint64_t)(value >> 63); }
static inline int64_t zigzag_decode(uint64_t bits) { return (int64_t)(bits >> 1 ^ -(bits & 1)); }
