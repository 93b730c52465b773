/* Bytes as hexadecimal digits, and back. */
#pragma once

#include "core/base/buffer.h"

#define HEX_LOWER "0123456789abcdef"
#define HEX_UPPER "0123456789ABCDEF"
#define HEX_DIGITS HEX_LOWER "ABCDEF" /* For strspn. */
#define UUID_TEXT_LENGTH 36

/* Of a digit in either case; -1 for any other byte. */
static inline int hex_digit_value(char digit) {
    unsigned decimal = (uint8_t)digit - (unsigned)'0', letter = ((uint8_t)digit | 0x20U) - 'a';
    return decimal < 10 ? (int)decimal : letter < 6 ? (int)letter + 10 : -1;
}

/* The value of `count` digits, at most 15. It gives -1 at the first byte that is no digit, and reads no further. */
static inline int64_t hex_number(const char *at, size_t count) {
    int64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        int digit = hex_digit_value(at[i]);
        if (digit < 0) return -1;
        value = value << 4 | digit;
    }
    return value;
}

/* Writes two of `digits` (HEX_LOWER or HEX_UPPER) for each byte, and returns their end. */
char *hex_encode(char *out, struct str bytes, const char *digits);
/* The same in the arena, with a NUL after it. */
struct str hex_text(struct arena *arena, struct str bytes, const char *digits);
/* Writes 16 bytes in lower case, in groups of 8-4-4-4-12 digits, and returns their end. */
char *hex_encode_uuid(char *out, const void *bytes);
/* An odd number of digits is read as if a 0 came first. The result's `data` is NULL when a byte is no digit. */
struct str hex_decode(struct arena *arena, struct str text);
