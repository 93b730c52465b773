/*
 * Compresses values, which are mostly counters, small numbers and zeros in 8-byte words. A packed value starts with
 * four bits for each word, which count its bytes without the high zero bytes. Those bytes follow. This is part of the
 * checkpoint's format. Private to state/.
 */
#pragma once

#include "core/base/str.h"

/*
 * Packing and unpacking move whole words. They need this much room after the packed bytes, and a value padded to a
 * whole word.
 */
#define PACK_SLACK 8

static inline size_t words_in(size_t length) { return (length + 7) / 8; }
static inline size_t value_pack_room(size_t length) { return words_in(length) * 9 + PACK_SLACK; }

static inline unsigned pack_word(char **out, uint64_t word) {
    unsigned bytes = (71 - (unsigned)__builtin_clzll(word | 1)) / 8 - (word == 0);
    memcpy(*out, &word, sizeof word);
    *out += bytes;
    return bytes;
}

static inline uint64_t word_at(const char *bytes, size_t index) {
    uint64_t word;
    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

static inline struct str value_pack(char *out, const char *value, size_t length) {
    if (!length) return (struct str){out, 0};
    size_t last = words_in(length) - 1, word = 0;
    char *end = out + last / 2 + 1;
    for (; word + 1 < last; word += 2) {
        unsigned low = pack_word(&end, word_at(value, word));
        out[word / 2] = (char)(low | pack_word(&end, word_at(value, word + 1)) << 4);
    }
    unsigned low = word < last ? pack_word(&end, word_at(value, word)) : 0;
    uint64_t last_word = word_at(value, last) & UINT64_MAX >> (-length % 8 * 8);
    out[last / 2] = (char)(low | pack_word(&end, last_word) << (last % 2 * 4));
    return (struct str){out, (size_t)(end - out)};
}

static inline void value_unpack(char *value, size_t length, const char *packed) {
    size_t words = words_in(length);
    const char *in = packed + (words + 1) / 2;
    for (size_t i = 0; i < words; i++) {
        unsigned bytes = (uint8_t)packed[i / 2] >> (i % 2 * 4) & 15;
        uint64_t word = word_at(in, 0) & ~(UINT64_MAX << 4 * bytes << 4 * bytes);
        memcpy(value + i * sizeof word, &word, sizeof word);
        in += bytes;
    }
}
