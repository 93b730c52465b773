/* Eight decimal digits at a time, in one register. The first digit is in the lowest byte. */
#pragma once

#include "core/base/str.h"

#include <endian.h>

#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* 10^0 to 10^19. */
extern const uint64_t powers_of_ten[20];

static inline uint64_t word_load(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

static inline void word_store(char *out, uint64_t word) {
    word = htole64(word);
    memcpy(out, &word, sizeof word);
}

/* 1 for zero. */
static inline int digit_count(uint64_t value) {
    int at_least = (64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* 1233 / 4096 is just under log10(2). */
    return at_least + ((value | 1) >= powers_of_ten[at_least]);
}

/* Bytes from 0 to 9 for a value below 10^8. Each step halves every lane, dividing by a multiplication. */
static inline uint64_t eight_digits(uint32_t value) {
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - tens * 10) << 8;
}
