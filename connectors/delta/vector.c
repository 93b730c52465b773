#include "connectors/delta/vector.h"

#include "connectors/common/formats/parquet/wire.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/text/hex.h"

#include <zlib.h>

#define MAX_VECTOR_SIZE ((int64_t)256 << 20)
#define UUID_SIZE 16
#define UUID_Z85_LENGTH 20
#define FILE_VERSION 1

static const char alphabet[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

/* Four bytes for each five characters. */
static bool z85_decode(struct str text, uint8_t *out) {
    for (size_t at = 0; at + 5 <= text.length; at += 5) {
        uint64_t word = 0;
        for (size_t i = at; i < at + 5; i++) {
            const char *digit = memchr(alphabet, text.data[i], sizeof alphabet - 1);
            if (!digit) return false;
            word = word * 85 + (uint64_t)(digit - alphabet);
        }
        if (word > UINT32_MAX) return false;
        for (int shift = 24; shift >= 0; shift -= 8) *out++ = (uint8_t)(word >> shift);
    }
    return text.length % 5 == 0;
}

static bool has_storage(const struct deletion_vector *vector, const char *type) {
    return vector->storage_type && vector->location && strcmp(vector->storage_type, type) == 0;
}

const char *delta_vector_name(const struct deletion_vector *vector, struct arena *arena) {
    if (has_storage(vector, "p")) return lake_path_decode(arena, vector->location);
    if (!has_storage(vector, "u") || strlen(vector->location) < UUID_Z85_LENGTH) return NULL;
    size_t prefix = strlen(vector->location) - UUID_Z85_LENGTH;
    uint8_t uuid[UUID_SIZE] = {0};
    if (!z85_decode((struct str){vector->location + prefix, UUID_Z85_LENGTH}, uuid)) return NULL;
    char text[UUID_TEXT_LENGTH + 1] = {0};
    hex_encode_uuid(text, uuid);
    return arena_printf(arena, "%.*s%sdeletion_vector_%s.bin", (int)prefix, vector->location, prefix ? "/" : "", text);
}

static const struct deleted_rows *load_inline(const struct deletion_vector *vector, struct arena *arena) {
    struct str text = str_of(vector->location);
    uint8_t *bytes = arena_alloc(arena, text.length);
    if (!z85_decode(text, bytes) || (uint64_t)vector->size > text.length / 5 * 4) return NULL;
    return deleted_rows_read((struct str){(char *)bytes, (size_t)vector->size}, vector->cardinality, arena);
}

/* The bitmap stands between its size and its checksum. `*rows` stays NULL when it is damaged. */
static bool load_stored(struct storage *storage, const char *name, const struct deletion_vector *vector,
                        struct arena *arena, const struct deleted_rows **rows, struct error *err) {
    struct storage_entry entry;
    bool found;
    if (!storage_stat(storage, name, &entry, &found, err)) return false;
    if (!found) {
        AUTO_FREE char *path = storage_path(storage, name);
        return error_set(err, ERR_DATA, "the deletion vector %s is missing", path);
    }
    int64_t offset = vector->offset < 0 ? 1 : vector->offset; /* The file's first byte is its version. */
    if (vector->size < 0 || vector->size > MAX_VECTOR_SIZE || offset > entry.size - vector->size - 8) return true;
    size_t size = (size_t)vector->size;
    char *bytes = arena_alloc(arena, size + 8);
    struct storage_file *file = storage_file_open(storage, name, entry.size, err);
    bool got = file && storage_read_at(file, bytes, size + 8, offset, err);
    storage_file_close(file);
    if (!got) return false;
    struct wire in = wire_of((struct str){bytes, size + 8});
    uint32_t stated_size = __builtin_bswap32((uint32_t)wire_fixed(&in, 4));
    struct str bitmap = wire_take(&in, size);
    uint32_t checksum = __builtin_bswap32((uint32_t)wire_fixed(&in, 4));
    if (stated_size == size && checksum == crc32(0, (const uint8_t *)bitmap.data, (unsigned)size))
        *rows = deleted_rows_read(bitmap, vector->cardinality, arena);
    return true;
}

const struct deleted_rows *delta_vector_load(struct storage *storage, const struct deletion_vector *vector,
                                             struct arena *arena, struct error *err) {
    const struct deleted_rows *rows = has_storage(vector, "i") ? load_inline(vector, arena) : NULL;
    const char *name = delta_vector_name(vector, arena);
    if (name && !load_stored(storage, name, vector, arena, &rows, err)) return NULL;
    if (rows) return rows;
    AUTO_FREE char *path = name ? storage_path(storage, name) : NULL;
    error_set(err, ERR_DATA, "the deletion vector %s is damaged", path ? path : "in the table's log");
    return NULL;
}

const char *delta_vectors_begin(struct deletion_vector *first, struct buffer *out, struct arena *arena) {
    uint32_t uuid[] = {(uint32_t)random_u64(), (uint32_t)random_u64(), (uint32_t)random_u64(), (uint32_t)random_u64()};
    uuid[1] = (uuid[1] & 0xffff0fff) | 0x4000;     /* The version, */
    uuid[2] = (uuid[2] & 0x3fffffff) | 0x80000000; /* and the variant. */
    char *z85 = arena_zalloc(arena, UUID_Z85_LENGTH + 1);
    for (size_t i = UUID_Z85_LENGTH; i-- > 0; uuid[i / 5] /= 85) z85[i] = alphabet[uuid[i / 5] % 85];
    buffer_append_char(out, FILE_VERSION);
    *first = (struct deletion_vector){"u", z85, .offset = 1};
    return delta_vector_name(first, arena);
}

void delta_vector_append(struct buffer *out, struct str bitmap) {
    uint32_t checksum = (uint32_t)crc32_z(0, (const uint8_t *)bitmap.data, bitmap.length);
    buffer_append(out, &(uint32_t){__builtin_bswap32((uint32_t)bitmap.length)}, sizeof(uint32_t));
    buffer_append(out, bitmap.data, bitmap.length);
    buffer_append(out, &(uint32_t){__builtin_bswap32(checksum)}, sizeof(uint32_t));
}
