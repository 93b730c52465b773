/* Random UUIDs, version 4 of RFC 9562. */
#pragma once

#include "core/text/hex.h"

/* Sets the version and variant bits in 16 random bytes, writes UUID_TEXT_LENGTH characters, and returns their end. */
static inline char *uuid_v4_put(char *out, uint8_t *bytes) {
    bytes[6] = (bytes[6] & 0x0F) | 0x40;
    bytes[8] = (bytes[8] & 0x3F) | 0x80;
    return hex_encode_uuid(out, bytes);
}
