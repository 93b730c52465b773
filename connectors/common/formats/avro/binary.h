/* Avro's binary encoding of numbers and bytes. */
#pragma once

#include "core/base/varint.h"

#include <endian.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "floats and doubles are copied without swapping");

/* Confluent's wire format puts a zero and the schema's id, in four big-endian bytes, before the value. */
#define AVRO_WIRE_HEADER_SIZE 5

/* False when the number runs past `end` or past 64 bits. */
static inline bool avro_get_long(const char **at, const char *end, int64_t *value) {
    uint64_t bits;
    const char *next = varint_read(*at, end, &bits);
    if (UNLIKELY(!next)) return false;
    *at = next;
    *value = zigzag_decode(bits);
    return true;
}

static inline bool avro_get_bytes(const char **at, const char *end, struct str *bytes) {
    int64_t length;
    if (UNLIKELY(!avro_get_long(at, end, &length) || (uint64_t)length > (uint64_t)(end - *at))) return false;
    *bytes = (struct str){*at, (size_t)length};
    *at += length;
    return true;
}

static inline void avro_put_long(struct buffer *out, int64_t value) { varint_append(out, zigzag_encode(value)); }

static inline void avro_put_bytes(struct buffer *out, struct str bytes) {
    avro_put_long(out, (int64_t)bytes.length);
    buffer_append(out, bytes.data, bytes.length);
}

static inline void avro_put_float(struct buffer *out, float value) { buffer_append(out, &value, sizeof value); }

static inline void avro_put_double(struct buffer *out, double value) { buffer_append(out, &value, sizeof value); }
