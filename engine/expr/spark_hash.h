/* Spark's hashes of typed values. Checkpoints hold sketches made with xxhash64, so it must never change. */
#pragma once

#include "core/data/column.h"

#define SPARK_HASH_SEED 42

/* A null gives the seed. To hash several values, seed each with the hash of the one before. */
uint64_t spark_xxhash64(const struct column *column, uint32_t row, uint64_t seed);
/* Likewise, but of 32 bits. */
uint64_t spark_murmur3(const struct column *column, uint32_t row, uint64_t seed);
