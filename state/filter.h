/*
 * A Bloom filter that keeps a key's bits in one cache line. It is part of the checkpoint's format. Private to state/.
 */
#pragma once

#include "core/base/base.h"

#define FILTER_LINE_BITS 512
#define FILTER_PROBES 6
#define FILTER_MAX_HALVINGS 2

struct filter_line {
    uint64_t words[FILTER_LINE_BITS / 64];
};

/* All but small filters can be halved FILTER_MAX_HALVINGS times. */
static inline uint32_t filter_lines_for(size_t keys, unsigned bits_per_key) {
    uint32_t lines = (uint32_t)(keys * bits_per_key / FILTER_LINE_BITS) + 1, step = 1 << FILTER_MAX_HALVINGS;
    return lines < step ? lines : (lines + step - 1) / step * step;
}

static inline size_t filter_line_of(uint64_t hash, uint32_t lines) { return (hash & UINT32_MAX) * lines >> 32; }

static inline unsigned filter_bit_of(uint64_t hash, unsigned probe) {
    return (unsigned)(hash * UINT64_C(0x9e3779b97f4a7c15) >> (55 - 9 * probe)) % FILTER_LINE_BITS;
}

static inline void filter_add(struct filter_line *filter, uint32_t lines, uint64_t hash) {
    uint64_t *words = filter[filter_line_of(hash, lines)].words;
#pragma GCC unroll 6
    for (unsigned probe = 0; probe < FILTER_PROBES; probe++) {
        unsigned bit = filter_bit_of(hash, probe);
        words[bit / 64] |= UINT64_C(1) << bit % 64;
    }
}

static inline bool filter_may_hold(const struct filter_line *filter, uint32_t lines, uint64_t hash) {
    const uint64_t *words = filter[filter_line_of(hash, lines)].words;
    uint64_t all_set = 1;
#pragma GCC unroll 6
    for (unsigned probe = 0; probe < FILTER_PROBES; probe++) {
        unsigned bit = filter_bit_of(hash, probe);
        all_set &= words[bit / 64] >> bit % 64;
    }
    return all_set;
}

/* Halves an even number of lines in place. The filter still holds every key, and errs more often. */
static inline void filter_halve(struct filter_line *filter, uint32_t lines) {
    for (size_t line = 0; line < lines / 2; line++)
        for (size_t word = 0; word < COUNT_OF(filter->words); word++)
            filter[line].words[word] = filter[2 * line].words[word] | filter[2 * line + 1].words[word];
}
