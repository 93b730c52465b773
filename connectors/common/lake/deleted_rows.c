/* A Roaring bitmap is a list of containers, each with the low 16 bits of the rows that share their other bits. */
#include "connectors/common/lake/deleted_rows.h"

#include "connectors/common/formats/parquet/wire.h"

#define VECTOR_MAGIC 1681511377
#define COOKIE_WITHOUT_RUNS 12346
#define COOKIE_WITH_RUNS 12347
#define CONTAINER_ROWS 65536
#define MAX_ARRAY_ROWS 4096
#define MIN_CONTAINERS_FOR_OFFSETS 4

struct container {
    int64_t first_row;
    enum { CONTAINER_ARRAY, CONTAINER_BITS, CONTAINER_RUNS } kind;
    struct str bytes;
};

struct deleted_rows {
    struct container *containers; /* By their first rows. */
    size_t count;
};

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

const struct deleted_rows *deleted_rows_read(struct str bytes, int64_t cardinality, struct arena *arena) {
    struct wire in = wire_of(bytes);
    if (wire_fixed(&in, 4) != VECTOR_MAGIC) return NULL;
    struct deleted_rows *rows = ARENA_NEW(arena, struct deleted_rows);
    int64_t total = 0;
    for (uint64_t left = wire_fixed(&in, 8); left && !in.bad; left--)
        total += read_bucket(&in, wire_fixed(&in, 4), arena, rows);
    return !in.bad && total == cardinality ? rows : NULL;
}

/* Flags the container's rows in [from, to), counted from its first row. flags[0] stands for `from`. */
static void flag_container(const struct container *container, uint32_t from, uint32_t to, uint8_t *flags) {
    struct str bytes = container->bytes;
    if (container->kind == CONTAINER_BITS) {
        for (uint32_t row = from; row < to; row++) flags[row - from] |= (uint8_t)bytes.data[row / 8] >> row % 8 & 1;
        return;
    }
    size_t step = container->kind == CONTAINER_RUNS ? 2 : 1;
    for (size_t i = 0; i < bytes.length / 2; i += step) {
        uint32_t first = u16_at(bytes, i), end = first + 1 + (step == 2 ? u16_at(bytes, i + 1) : 0);
        for (uint32_t row = MAX(first, from); row < MIN(end, to); row++) flags[row - from] = 1;
    }
}

void deleted_rows_flag(const struct deleted_rows *rows, int64_t first_row, uint32_t count, uint8_t *flags) {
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
        flag_container(&rows->containers[i], (uint32_t)MAX(-shift, 0), (uint32_t)MIN(count - shift, CONTAINER_ROWS),
                       flags + MAX(shift, 0));
    }
}
