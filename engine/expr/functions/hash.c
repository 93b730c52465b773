/* Digests of bytes, and Spark's own hashes of typed values. */
#include "core/text/hex.h"
#include "engine/expr/functions/text.h"
#include "engine/expr/spark_hash.h"

#include <openssl/evp.h>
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

struct digester {
    EVP_MD_CTX *context;
    EVP_MD *method;
};

static void free_digester(void *object) {
    struct digester *digester = object;
    EVP_MD_free(digester->method);
    EVP_MD_CTX_free(digester->context);
}

static void digest(const struct call *call) {
    struct digester digester = {EVP_MD_CTX_new()};
    EVP_MD_CTX *context = digester.context;
    eval_on_escape(call->eval, free_digester, &digester);
    const char *fetched = NULL;
    FOR_EACH_ROW (row, call->rows) {
        eval_check_stop(call->eval);
        const char *name = digest_name(call, row);
        if (!name) continue;
        if (name != fetched) { /* Fetching costs more than a short digest. */
            EVP_MD_free(digester.method);
            digester.method = EVP_MD_fetch(NULL, fetched = name, NULL);
        }
        struct str bytes = arg_str(call, 0, row);
        unsigned char sum[EVP_MAX_MD_SIZE];
        unsigned size;
        if (context && digester.method && EVP_DigestInit_ex(context, digester.method, NULL) &&
            EVP_DigestUpdate(context, bytes.data, bytes.length) && EVP_DigestFinal_ex(context, sum, &size))
            column_set_str(call->out, row, hex_text(call->arena, (struct str){(const char *)sum, size}, HEX_LOWER));
        else
            call_fail(call, row, "UNSUPPORTED_FEATURE", NULL, "this system's OpenSSL does not allow %s", name);
    }
    eval_on_escape(call->eval, NULL, NULL);
    free_digester(&digester);
}

static void checksum(const struct call *call, uint32_t row) {
    struct str bytes = arg_str(call, 0, row);
    column_set_i64(call->out, row, (int64_t)crc32_z(0, (const Bytef *)bytes.data, bytes.length));
}

static void hash_arguments(const struct call *call, uint32_t row) {
    bool narrow = call->expr->type->id == TYPE_INT;
    uint64_t hash = SPARK_HASH_SEED;
    for (size_t i = 0; i < call->expr->arg_count; i++)
        hash = (narrow ? spark_murmur3 : spark_xxhash64)(call->args[i].column, arg_slot(call, i, row), hash);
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
