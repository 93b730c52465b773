/* A Roaring bitmap is a list of containers, each with the low 16 bits of the rows that share their other bits. */
#include "connectors/common/lake/deleted_rows.h"

#include "connectors/common/formats/parquet/wire.h"
#include "core/base/memory.h"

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

void deleted_rows_mark(const struct deleted_rows *rows, int64_t end, struct row_marks *marks) {
    AUTO_FREE uint8_t *flags = mem_alloc(CONTAINER_ROWS);
    for (size_t i = 0; i < rows->count && rows->containers[i].first_row < end; i++) {
        int64_t first = rows->containers[i].first_row;
        uint32_t count = (uint32_t)MIN(end - first, CONTAINER_ROWS);
        flag_container(&rows->containers[i], 0, count, memset(flags, 0, count));
        for (uint32_t row = 0; row < count; row++)
            if (flags[row]) row_mark(marks, first + row);
    }
}

/* Writing */

static void put_fixed(struct buffer *out, uint64_t value, size_t width) { buffer_append(out, &value, width); }

/* The marks from `first` on, in the smallest form. Returns how many they are. */
static uint32_t pack_container(const struct row_marks *marks, int64_t first, struct arena *arena,
                               struct container *container) {
    uint64_t words[CONTAINER_ROWS / 64];
    uint32_t members = 0, runs = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        words[i] = row_marks_word(marks, first / 64 + (int64_t)i);
        members += (uint32_t)__builtin_popcountll(words[i]);
        runs += (uint32_t)__builtin_popcountll(words[i] & ~(words[i] << 1 | (i ? words[i - 1] >> 63 : 0)));
    }
    *container = (struct container){first, members > MAX_ARRAY_ROWS ? CONTAINER_BITS : CONTAINER_ARRAY};
    if (2 + 4 * runs < MIN(2 * members, sizeof words)) container->kind = CONTAINER_RUNS;
    struct buffer out = {.arena = arena};
    if (container->kind == CONTAINER_BITS) buffer_append(&out, words, sizeof words);
    if (container->kind == CONTAINER_RUNS) put_fixed(&out, runs, 2);
    int64_t end = container->kind == CONTAINER_BITS ? first : first + CONTAINER_ROWS;
    for (int64_t row = first; (row = row_marks_next(marks, row)) < end; row++) {
        int64_t start = row;
        put_fixed(&out, (uint64_t)(start - first), 2);
        if (container->kind != CONTAINER_RUNS) continue;
        while (row + 1 < end && row_is_marked(marks, row + 1)) row++;
        put_fixed(&out, (uint64_t)(row - start), 2);
    }
    container->bytes = buffer_str(&out);
    return members;
}

static void write_bucket(const struct row_marks *marks, int64_t high, struct buffer *out) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct deleted_rows rows = {0};
    struct buffer headers = {.arena = arena}, run_flags = {.arena = arena};
    bool has_runs = false;
    for (int64_t row = high << 32; (row = row_marks_next(marks, row)) >> 32 == high; row += CONTAINER_ROWS) {
        struct container container;
        row -= row % CONTAINER_ROWS;
        put_fixed(&headers, (uint64_t)row >> 16, 2);
        put_fixed(&headers, pack_container(marks, row, arena, &container) - 1, 2);
        if (rows.count % 8 == 0) buffer_append_char(&run_flags, 0);
        run_flags.data[rows.count / 8] |= (char)((container.kind == CONTAINER_RUNS) << rows.count % 8);
        has_runs |= container.kind == CONTAINER_RUNS;
        ARENA_PUSH(arena, rows.containers, rows.count, container);
    }
    put_fixed(out, (uint64_t)high, 4);
    size_t start = out->length;
    put_fixed(out, has_runs ? COOKIE_WITH_RUNS | (rows.count - 1) << 16 : COOKIE_WITHOUT_RUNS, 4);
    if (has_runs)
        buffer_append(out, run_flags.data, run_flags.length);
    else
        put_fixed(out, rows.count, 4);
    buffer_append(out, headers.data, headers.length);
    bool has_offsets = !has_runs || rows.count >= MIN_CONTAINERS_FOR_OFFSETS;
    for (size_t i = 0, offset = out->length - start + 4 * rows.count; has_offsets && i < rows.count; i++) {
        put_fixed(out, offset, 4);
        offset += rows.containers[i].bytes.length;
    }
    for (size_t i = 0; i < rows.count; i++)
        buffer_append(out, rows.containers[i].bytes.data, rows.containers[i].bytes.length);
}

/* Spark numbers the buckets from 0 without a gap, so empty ones are written too. */
void deleted_rows_write(const struct row_marks *marks, struct buffer *out) {
    int64_t buckets = ((int64_t)marks->bits.length * 8 + UINT32_MAX) >> 32;
    put_fixed(out, VECTOR_MAGIC, 4);
    put_fixed(out, (uint64_t)buckets, 8);
    for (int64_t high = 0; high < buckets; high++) write_bucket(marks, high, out);
}
