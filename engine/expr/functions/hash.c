/* Digests of bytes, and Spark's own hashes of typed values. */
#include "engine/expr/functions/text.h"

#include <math.h>
#include <openssl/evp.h>
#include <xxhash.h>
#include <zlib.h>

enum { MD5, SHA1, SHA2 };

static const char *digest_name(const struct call *call, uint32_t row) {
    if (call_variant(call) != SHA2) return call_variant(call) == MD5 ? "MD5" : "SHA1";
    switch (arg_i64(call, 1, row)) {
    case 224: return "SHA224";
    case 0:
    case 256: return "SHA256";
    case 384: return "SHA384";
    case 512: return "SHA512";
    default: return NULL;
    }
}

static void digest(const struct call *call) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_MD *method = NULL;
    const char *fetched = NULL;
    FOR_EACH_ROW (row, call->rows) {
        const char *name = digest_name(call, row);
        if (!name) continue;
        if (name != fetched) { /* Fetching costs more than a short digest. */
            EVP_MD_free(method);
            method = EVP_MD_fetch(NULL, fetched = name, NULL);
        }
        struct str bytes = arg_str(call, 0, row);
        unsigned char sum[EVP_MAX_MD_SIZE];
        unsigned size;
        if (context && method && EVP_DigestInit_ex(context, method, NULL) &&
            EVP_DigestUpdate(context, bytes.data, bytes.length) && EVP_DigestFinal_ex(context, sum, &size))
            column_set_str(call->out, row,
                           text_in_hex(call->arena, (struct str){(const char *)sum, size}, "0123456789abcdef"));
        else
            call_fail(call, row, "UNSUPPORTED_FEATURE", NULL, "this system's OpenSSL does not allow %s", name);
    }
    EVP_MD_free(method);
    EVP_MD_CTX_free(context);
}

static void checksum(const struct call *call, uint32_t row) {
    struct str bytes = arg_str(call, 0, row);
    column_set_i64(call->out, row, (int64_t)crc32_z(0, (const Bytef *)bytes.data, bytes.length));
}

static uint32_t rotate_left(uint32_t bits, int count) { return bits << count | bits >> (32 - count); }

static uint32_t murmur_mix(uint32_t hash, uint32_t word) {
    return rotate_left(hash ^ (rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593), 13) * 5 + 0xe6546b64;
}

/* Not the standard MurmurHash3: Spark mixes each of the last bytes as a signed word of its own. */
static uint64_t spark_murmur(const void *data, size_t length, uint64_t seed) {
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

typedef uint64_t hasher(const void *data, size_t length, uint64_t seed);

static uint64_t xxhash(const void *data, size_t length, uint64_t seed) { return XXH64(data, length, seed); }

static uint64_t hash_word(hasher *hash, uint64_t word, size_t size, uint64_t seed) {
    uint8_t bytes[8];
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(word >> 8 * i);
    return hash(bytes, size, seed);
}

static uint64_t hash_floating(hasher *hash, double value, bool single, uint64_t seed) {
    union {
        double wide;
        uint64_t bits;
    } wide = {isnan(value) ? NAN : value + 0.0};
    union {
        float narrow;
        uint32_t bits;
    } narrow = {(float)wide.wide};
    return single ? hash_word(hash, narrow.bits, 4, seed) : hash_word(hash, wide.bits, 8, seed);
}

/* As the fewest big-endian bytes that hold it with its sign. */
static uint64_t hash_wide_decimal(hasher *hash, int128_t value, uint64_t seed) {
    uint8_t bytes[16];
    size_t size = 1;
    while (size < sizeof bytes && (value < 0 ? ~value : value) >> (8 * size - 1)) size++;
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(value >> 8 * (size - 1 - i));
    return hash(bytes, size, seed);
}

static uint64_t hash_value(hasher *hash, const struct column *column, uint32_t slot, uint64_t seed) {
    const struct type *type = column->type;
    if (!column->valid[slot]) return seed;
    switch (type->layout) {
    case LAYOUT_I64: {
        bool narrow = type->id <= TYPE_INT || type->id == TYPE_DATE || type->id == TYPE_INTERVAL_MONTH;
        return hash_word(hash, (uint64_t)column->i64[slot], narrow ? 4 : 8, seed);
    }
    case LAYOUT_F64: return hash_floating(hash, column->f64[slot], type->id == TYPE_FLOAT, seed);
    case LAYOUT_I128:
        return type->precision > 18 ? hash_wide_decimal(hash, column->i128[slot], seed)
                                    : hash_word(hash, (uint64_t)column->i128[slot], 8, seed);
    case LAYOUT_STR: return hash(column->str[slot].data, column->str[slot].length, seed);
    case LAYOUT_SPAN:
        for (uint32_t i = 0; i < column->spans[slot].count; i++)
            seed = hash_value(hash, column->children, column->spans[slot].start + i, seed);
        break;
    case LAYOUT_STRUCT:
        for (size_t i = 0; i < type->field_count; i++) seed = hash_value(hash, &column->children[i], slot, seed);
        break;
    }
    return seed;
}

static void hash_arguments(const struct call *call, uint32_t row) {
    bool narrow = call->expr->type->id == TYPE_INT;
    uint64_t hash = 42; /* Spark's seed. */
    for (size_t i = 0; i < call->expr->arg_count; i++)
        hash = hash_value(narrow ? spark_murmur : xxhash, call->args[i].column, arg_slot(call, i, row), hash);
    column_set_i64(call->out, row, narrow ? (int32_t)hash : (int64_t)hash);
}

static bool bind_hash(struct binding *binding) {
    for (size_t i = 0; i < binding->expr->arg_count; i++)
        if (type_contains(binding_type(binding, i), TYPE_MAP))
            return binding_error(binding, "a map cannot be hashed; hash sort_array(map_entries(...)) instead");
    return true;
}

static const struct function functions[] = {
    {"md5", "bytes BINARY -> STRING", "In hexadecimal.", {.loop = digest, .variant = MD5}},
    {"sha1 sha", "bytes BINARY -> STRING", "In hexadecimal.", {.loop = digest, .variant = SHA1}},
    {"sha2",
     "bytes BINARY, bits INT -> STRING",
     "In hexadecimal; null unless bits is 224, 256, 384, 512, or 0 for 256.",
     {.loop = digest, .variant = SHA2}},
    {"crc32", "bytes BINARY -> BIGINT", "The checksum of zip and gzip.", {checksum}},
    {"hash", "x ANY... -> INT", "Spark's Murmur3 hash of the values.", {hash_arguments, .nulls = NULL_SEEN}, bind_hash},
    {"xxhash64",
     "x ANY... -> BIGINT",
     "Spark's 64-bit hash of the values.",
     {hash_arguments, .nulls = NULL_SEEN},
     bind_hash},
    {0},
};

const struct function_family hash_functions = {"Hashes", functions};
