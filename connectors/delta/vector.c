/* A vector is a portable 64-bit Roaring bitmap: containers, each with the low 16 bits of the rows that share the rest.
 */
#include "connectors/delta/vector.h"

#include "connectors/common/formats/parquet/wire.h"
#include "core/base/memory.h"

#include <zlib.h>

#define VECTOR_MAGIC 1681511377
#define COOKIE_WITHOUT_RUNS 12346
#define COOKIE_WITH_RUNS 12347
#define CONTAINER_ROWS 65536
#define MAX_ARRAY_ROWS 4096
#define MIN_CONTAINERS_FOR_OFFSETS 4
#define MAX_VECTOR_SIZE ((int64_t)256 << 20)
#define UUID_SIZE 16
#define UUID_Z85_LENGTH 20

struct container {
    int64_t first_row;
    enum { CONTAINER_ARRAY, CONTAINER_BITS, CONTAINER_RUNS } kind;
    struct str bytes;
};

struct deleted_rows {
    struct container *containers; /* By their first rows. */
    size_t count;
};

/* Four bytes for each five characters. */
static bool z85_decode(struct str text, uint8_t *out) {
    static const char alphabet[] =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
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

static bool has_storage(const struct delta_vector *vector, const char *type) {
    return vector->storage_type && vector->location && strcmp(vector->storage_type, type) == 0;
}

const char *delta_vector_name(const struct delta_vector *vector, struct arena *arena) {
    if (has_storage(vector, "p")) return delta_path_decode(arena, vector->location);
    if (!has_storage(vector, "u") || strlen(vector->location) < UUID_Z85_LENGTH) return NULL;
    size_t prefix = strlen(vector->location) - UUID_Z85_LENGTH;
    uint8_t uuid[UUID_SIZE] = {0};
    if (!z85_decode((struct str){vector->location + prefix, UUID_Z85_LENGTH}, uuid)) return NULL;
    struct buffer name = {.arena = arena};
    buffer_printf(&name, "%.*s%sdeletion_vector_", (int)prefix, vector->location, prefix ? "/" : "");
    for (size_t i = 0; i < UUID_SIZE; i++)
        buffer_printf(&name, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", uuid[i]);
    buffer_append_text(&name, ".bin");
    return buffer_text(&name);
}

static uint32_t u16_at(struct str bytes, size_t index) {
    return (uint8_t)bytes.data[2 * index] | (uint32_t)(uint8_t)bytes.data[2 * index + 1] << 8;
}

/* Reads the 32-bit bitmap of the rows whose upper half is `high`, and returns how many it has. */
static int64_t read_bucket(struct wire *in, uint64_t high, struct arena *arena, struct deleted_rows *rows) {
    uint64_t cookie = wire_fixed(in, 4);
    bool has_runs = (cookie & 0xffff) == COOKIE_WITH_RUNS;
    uint64_t count = has_runs ? (cookie >> 16) + 1 : wire_fixed(in, 4);
    if (high > INT32_MAX || (!has_runs && cookie != COOKIE_WITHOUT_RUNS)) wire_fail(in);
    struct str run_flags = wire_take(in, has_runs ? (count + 7) / 8 : 0), headers = wire_take(in, 4 * count);
    if (!has_runs || count >= MIN_CONTAINERS_FOR_OFFSETS) wire_take(in, 4 * count);
    int64_t total = 0;
    for (size_t i = 0; i < count && !in->bad; i++) {
        struct container container = {(int64_t)(high << 32 | (uint64_t)u16_at(headers, 2 * i) << 16)};
        uint64_t members = u16_at(headers, 2 * i + 1) + 1;
        if (has_runs && (uint8_t)run_flags.data[i / 8] >> i % 8 & 1) {
            container.kind = CONTAINER_RUNS;
            container.bytes = wire_take(in, 4 * wire_fixed(in, 2));
        } else {
            container.kind = members > MAX_ARRAY_ROWS ? CONTAINER_BITS : CONTAINER_ARRAY;
            container.bytes = wire_take(in, members > MAX_ARRAY_ROWS ? CONTAINER_ROWS / 8 : 2 * members);
        }
        if (rows->count && rows->containers[rows->count - 1].first_row >= container.first_row) wire_fail(in);
        ARENA_PUSH(arena, rows->containers, rows->count, container);
        total += (int64_t)members;
    }
    return total;
}

static const struct deleted_rows *read_bitmap(struct str bytes, int64_t cardinality, struct arena *arena) {
    struct wire in = wire_of(bytes);
    if (wire_fixed(&in, 4) != VECTOR_MAGIC) return NULL;
    struct deleted_rows *rows = ARENA_NEW(arena, struct deleted_rows);
    int64_t total = 0;
    for (uint64_t left = wire_fixed(&in, 8); left && !in.bad; left--)
        total += read_bucket(&in, wire_fixed(&in, 4), arena, rows);
    return !in.bad && total == cardinality ? rows : NULL;
}

static const struct deleted_rows *load_inline(const struct delta_vector *vector, struct arena *arena) {
    struct str text = str_of(vector->location);
    uint8_t *bytes = arena_alloc(arena, text.length);
    if (!z85_decode(text, bytes) || (uint64_t)vector->size > text.length / 5 * 4) return NULL;
    return read_bitmap((struct str){(char *)bytes, (size_t)vector->size}, vector->cardinality, arena);
}

/* The bitmap stands between its size and its checksum. `*rows` stays NULL when it is damaged. */
static bool load_stored(struct storage *storage, const char *name, const struct delta_vector *vector,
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
        *rows = read_bitmap(bitmap, vector->cardinality, arena);
    return true;
}

const struct deleted_rows *delta_vector_load(struct storage *storage, const struct delta_vector *vector,
                                             struct arena *arena, struct error *err) {
    const struct deleted_rows *rows = has_storage(vector, "i") ? load_inline(vector, arena) : NULL;
    const char *name = delta_vector_name(vector, arena);
    if (name && !load_stored(storage, name, vector, arena, &rows, err)) return NULL;
    if (rows) return rows;
    AUTO_FREE char *path = name ? storage_path(storage, name) : NULL;
    error_set(err, ERR_DATA, "the deletion vector %s is damaged", path ? path : "in the table's log");
    return NULL;
}

/* Marks those of the container's rows that are in [from, to), which count from its first; marks[0] stands for `from`.
 */
static void mark_container(const struct container *container, uint32_t from, uint32_t to, uint8_t *marks) {
    struct str bytes = container->bytes;
    if (container->kind == CONTAINER_BITS) {
        for (uint32_t row = from; row < to; row++) marks[row - from] |= (uint8_t)bytes.data[row / 8] >> row % 8 & 1;
        return;
    }
    size_t step = container->kind == CONTAINER_RUNS ? 2 : 1;
    for (size_t i = 0; i < bytes.length / 2; i += step) {
        uint32_t first = u16_at(bytes, i), end = first + 1 + (step == 2 ? u16_at(bytes, i + 1) : 0);
        for (uint32_t row = MAX(first, from); row < MIN(end, to); row++) marks[row - from] = 1;
    }
}

void deleted_rows_mark(const struct deleted_rows *rows, int64_t first_row, uint32_t count, uint8_t *marks) {
    size_t low = 0;
    for (size_t high = rows->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (rows->containers[middle].first_row <= first_row - CONTAINER_ROWS)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i < rows->count && rows->containers[i].first_row - first_row < count; i++) {
        int64_t shift = rows->containers[i].first_row - first_row;
        mark_container(&rows->containers[i], (uint32_t)MAX(-shift, 0), (uint32_t)MIN(count - shift, CONTAINER_ROWS),
                       marks + MAX(shift, 0));
    }
}
