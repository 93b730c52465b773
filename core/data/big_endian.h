/* A DECIMAL's unscaled value as Avro, Parquet and Kafka Connect store it: big-endian two's complement of any length. */
#pragma once

#include "core/base/str.h"

/* False when the value needs more than 128 bits. */
static inline bool big_endian_read(struct str bytes, int128_t *value) {
    uint128_t bits = bytes.length && (int8_t)bytes.data[0] < 0 ? ~(uint128_t)0 : 0;
    for (size_t i = 0; i < bytes.length; i++) bits = bits << 8 | (uint8_t)bytes.data[i];
    *value = (int128_t)bits;
    for (size_t i = 0; i + sizeof bits < bytes.length; i++)
        if ((int8_t)bytes.data[i] != -(*value < 0)) return false;
    return true;
}
