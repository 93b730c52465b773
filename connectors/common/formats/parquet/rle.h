/* Parquet's RLE/bit-packing hybrid, which holds levels, dictionary indices and booleans. */
#pragma once

#include "connectors/common/formats/parquet/wire.h"

/* Each number fits `width` bits, at most 32. */
void rle_append(struct buffer *out, const uint32_t *numbers, size_t count, unsigned width);
void rle_append_run(struct buffer *out, uint32_t number, size_t count, unsigned width);

/* Zeroed but for `in` and `width`, which is at most 32. Readable slack follows the bytes. */
struct rle_reader {
    struct wire in;
    unsigned width;
    uint64_t left;         /* In this run. */
    const uint8_t *packed; /* NULL in a run that repeats `value`. */
    uint64_t bit;
    uint32_t value;
};

/* False when the bytes end first. */
bool rle_read(struct rle_reader *reader, uint32_t *out, size_t count);

/* `width` bits, at most 64, from the lowest up. It may touch the 16 bytes from the first of them. */
static inline uint64_t bits_at(const uint8_t *bytes, uint64_t bit, unsigned width) {
    uint128_t word;
    memcpy(&word, bytes + bit / 8, sizeof word);
    return (uint64_t)(word >> bit % 8) & (width < 64 ? (UINT64_C(1) << width) - 1 : UINT64_MAX);
}
