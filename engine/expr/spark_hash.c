#include "engine/expr/spark_hash.h"

#include <math.h>
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are hashed as they stand in memory");

typedef uint64_t bytes_hasher(const void *data, size_t length, uint64_t seed);
typedef uint64_t value_hasher(const struct column *column, uint32_t row, uint64_t seed);

static uint32_t rotate_left(uint32_t bits, int count) { return bits << count | bits >> (32 - count); }

static uint32_t murmur_mix(uint32_t hash, uint32_t word) {
    return rotate_left(hash ^ (rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593), 13) * 5 + 0xe6546b64;
}

/* Not the standard MurmurHash3: Spark mixes each of the last bytes as a signed word of its own. */
static uint64_t murmur_bytes(const void *data, size_t length, uint64_t seed) {
    const uint8_t *bytes = data;
    uint32_t hash = (uint32_t)seed;
    size_t i = 0;
    for (; i + 4 <= length; i += 4)
        hash = murmur_mix(hash, bytes[i] | (uint32_t)bytes[i + 1] << 8 | (uint32_t)bytes[i + 2] << 16 |
                                    (uint32_t)bytes[i + 3] << 24);
    for (; i < length; i++) hash = murmur_mix(hash, bytes[i] | (bytes[i] & 0x80 ? 0xffffff00 : 0));
    hash ^= (uint32_t)length;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

/* A wide decimal is hashed as Java's BigInteger spells it: big-endian, in as few bytes as keep the sign. */
static uint64_t hash_wide(bytes_hasher *hash, int128_t value, uint64_t seed) {
    uint8_t bytes[16];
    size_t length = 1;
    while (length < sizeof(bytes) && value >> (8 * length - 1) != 0 && value >> (8 * length - 1) != -1) length++;
    for (size_t i = 0; i < length; i++) bytes[i] = (uint8_t)(value >> (8 * (length - 1 - i)));
    return hash(bytes, length, seed);
}

/* Inlined with constant functions, so that each caller calls its own directly. */
static ALWAYS_INLINE uint64_t hash_value(bytes_hasher *hash, value_hasher *hash_child, const struct column *column,
                                         uint32_t row, uint64_t seed) {
    if (!column->valid[row]) return seed;
    const struct type *type = column->type;
    switch (type->layout) {
    case LAYOUT_I64: {
        bool is_narrow = type->id <= TYPE_INT || type->id == TYPE_DATE || type->id == TYPE_INTERVAL_MONTH;
        return hash(&column->i64[row], is_narrow ? 4 : 8, seed);
    }
    case LAYOUT_F64: {
        double value = isnan(column->f64[row]) ? (double)NAN : column->f64[row] + 0.0;
        if (type->id == TYPE_DOUBLE) return hash(&value, sizeof(value), seed);
        float narrow = (float)value;
        return hash(&narrow, sizeof(narrow), seed);
    }
    case LAYOUT_I128:
        return type->precision <= 18 ? hash(&column->i128[row], 8, seed) : hash_wide(hash, column->i128[row], seed);
    case LAYOUT_STR: return hash(column->str[row].data, column->str[row].length, seed);
    default: break;
    }
    struct span span = type->layout == LAYOUT_SPAN ? column->spans[row] : (struct span){row, 1};
    for (uint32_t i = 0; i < span.count; i++)
        for (size_t field = 0; field < type->field_count; field++)
            seed = hash_child(&column->children[field], span.start + i, seed);
    return seed;
}

uint64_t spark_xxhash64(const struct column *column, uint32_t row, uint64_t seed) {
    return hash_value(XXH64, spark_xxhash64, column, row, seed);
}

uint64_t spark_murmur3(const struct column *column, uint32_t row, uint64_t seed) {
    return hash_value(murmur_bytes, spark_murmur3, column, row, seed);
}
