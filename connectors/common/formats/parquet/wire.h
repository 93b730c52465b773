/* A cursor over untrusted bytes, which checks every bound. */
#pragma once

#include "core/base/varint.h"

/* After a fault `bad` stays set and every read gives zero, so callers check once. */
struct wire {
    const uint8_t *at, *end;
    bool bad;
};

static inline struct wire wire_of(struct str bytes) {
    const uint8_t *start = (const uint8_t *)(bytes.data ? bytes.data : "");
    return (struct wire){start, start + bytes.length, false};
}
static inline size_t wire_left(const struct wire *in) { return (size_t)(in->end - in->at); }
static inline bool wire_fail(struct wire *in) {
    in->at = in->end;
    in->bad = true;
    return false;
}
static inline struct str wire_take(struct wire *in, uint64_t length) {
    if (UNLIKELY(length > wire_left(in))) length = wire_fail(in);
    in->at += length;
    return (struct str){(const char *)in->at - length, length};
}
/* A little-endian number of at most 8 bytes. */
static inline uint64_t wire_fixed(struct wire *in, size_t size) {
    uint64_t value = 0;
    if (LIKELY(wire_take(in, size).length == size)) memcpy(&value, in->at - size, size);
    return value;
}
static inline uint64_t wire_varint(struct wire *in) {
    uint64_t value = 0;
    const char *next = varint_read((const char *)in->at, (const char *)in->end, &value);
    if (!next) return wire_fail(in);
    in->at = (const uint8_t *)next;
    return value;
}

static inline int64_t wire_zigzag(struct wire *in) { return zigzag_decode(wire_varint(in)); }
