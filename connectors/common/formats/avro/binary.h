/* Avro's binary encoding of numbers and bytes. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/varint.h"

#include <endian.h>

/* Confluent's wire format puts a zero and the schema's id, in four big-endian bytes, before the value. */
#define AVRO_WIRE_HEADER_SIZE 5

/* False when the number runs past `end` or past 64 bits. */
static inline bool avro_get_long(const char **at, const char *end, int64_t *value) {
    uint64_t bits = 0;
    const char *next = *at;
    for (unsigned shift = 0;; shift += 7) {
        if (UNLIKELY(next == end)) return false;
        uint8_t byte = (uint8_t)*next++;
        if (UNLIKELY(shift == 63 && byte > 1)) return false;
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) break;
    }
    *at = next;
    *value = (int64_t)(bits >> 1) ^ -(int64_t)(bits & 1);
    return true;
}

static inline bool avro_get_bytes(const char **at, const char *end, struct str *bytes) {
    int64_t length;
    if (UNLIKELY(!avro_get_long(at, end, &length) || (uint64_t)length > (uint64_t)(end - *at))) return false;
    *bytes = (struct str){*at, (size_t)length};
    *at += length;
    return true;
}

static inline void avro_put_long(struct buffer *out, int64_t value) {
    char *end = varint_put(buffer_reserve(out, VARINT_MAX_SIZE), ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
    out->length = (size_t)(end - out->data);
}

static inline void avro_put_bytes(struct buffer *out, struct str bytes) {
    avro_put_long(out, (int64_t)bytes.length);
    buffer_append(out, bytes.data, bytes.length);
}

static inline void avro_put_float(struct buffer *out, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = htole32(bits);
    buffer_append(out, &bits, sizeof bits);
}

static inline void avro_put_double(struct buffer *out, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = htole64(bits);
    buffer_append(out, &bits, sizeof bits);
}
