#include "engine/operators/join/lookup_disk.h"

#include "core/base/hash.h"
#include "core/base/memory.h"

#include <endian.h>

/* A shorter read is no faster. */
#define LEAST_BLOCK_BYTES 256
/* A run is more than this many times as large as the next, so there are few, and a row is rewritten seldom. */
#define RUN_RATIO 4

/* Where a block starts. All records with one hash are in one block. */
struct fence {
    uint64_t hash;
    int64_t offset;
};

/* A record's key is the hash of the join key and then the join key; its tag is its part, and its value the row. */
struct disk_run {
    struct scratch_file file;
    size_t record_count;
    struct fence *fences;
    size_t fence_count;
    bool fences_every_hash; /* As a small run does, so that it is not read for a key that it lacks. */
};

static uint64_t make_key(struct buffer *out, struct str key) {
    uint64_t hash = hash_bytes(key), bytes = htobe64(hash);
    out->length = 0;
    buffer_append(out, &bytes, sizeof(bytes));
    buffer_append(out, key.data, key.length);
    return hash;
}

static uint64_t hash_of(struct scratch_record record) {
    uint64_t bytes;
    memcpy(&bytes, record.key.data, sizeof(bytes));
    return be64toh(bytes);
}

static bool is_dead(const struct disk_table *table, struct scratch_record record) {
    return table->parts && table->parts->items[record.tag].state == PART_DEAD;
}

bool disk_table_add(struct disk_table *table, struct str key, uint32_t part, struct str row, struct error *err) {
    make_key(&table->key, key);
    return sorter_add(&table->sorter, (struct scratch_record){buffer_str(&table->key), row, part}, err);
}

static void free_run(struct disk_run *run) {
    scratch_close(&run->file);
    mem_free(run->fences);
}

/* The stream has at most `count` records, of `bytes` in all. The run is to be freed also after a failure. */
static bool write_run(const struct disk_table *table, struct record_stream *stream, size_t count, size_t bytes,
                      struct disk_run *run, struct error *err) {
    size_t most_fences = table->index_bytes / sizeof(struct fence) + 1;
    *run = (struct disk_run){{table->sorter.file.place}, .fences_every_hash = count <= most_fences};
    size_t block = run->fences_every_hash ? 1 : MAX(bytes / most_fences + 1, LEAST_BLOCK_BYTES);
    run->fences = mem_alloc(MIN(count, bytes / block + 1) * sizeof(*run->fences));
    int64_t next_block = 0;
    for (uint64_t last_hash = 0; stream->next(stream, err);) {
        if (!stream->has_record) return scratch_flush(&run->file, err);
        if (is_dead(table, stream->record)) continue;
        uint64_t hash = hash_of(stream->record);
        if (!run->fence_count || (hash != last_hash && run->file.size >= next_block)) {
            run->fences[run->fence_count++] = (struct fence){hash, run->file.size};
            next_block = run->file.size + (int64_t)block;
        }
        last_hash = hash;
        run->record_count++;
        if (!scratch_append(&run->file, stream->record, err)) return false;
    }
    return false;
}

static int compare_parts(const void *parts, uint32_t left, uint32_t right) {
    return table_parts_compare(parts, left, right);
}

static bool merge_last_two(struct disk_table *table, struct error *err) {
    struct disk_run *older = &table->runs[table->run_count - 2], *newer = older + 1, merged = {0};
    CLEANUP(run_merger_free) struct run_merger merger = {.compare_tags = compare_parts, .context = table->parts};
    if (!run_merger_add(&merger, &older->file, 0, older->file.size, err) ||
        !run_merger_add(&merger, &newer->file, 0, newer->file.size, err) ||
        !write_run(table, &merger.stream, older->record_count + newer->record_count,
                   (size_t)(older->file.size + newer->file.size), &merged, err)) {
        free_run(&merged);
        return false;
    }
    free_run(older);
    free_run(newer);
    *older = merged;
    table->run_count--;
    return true;
}

bool disk_table_seal(struct disk_table *table, struct error *err) {
    struct sorter *sorter = &table->sorter;
    if (!sorter->count) return true;
    struct record_stream *sorted = sorter_finish(sorter, err);
    if (!sorted) return false;
    table->runs = mem_resize(table->runs, (table->run_count + 1) * sizeof(*table->runs));
    if (!write_run(table, sorted, sorter->count, sorter->bytes, &table->runs[table->run_count++], err)) return false;
    sorter_clear(sorter);
    buffer_free(&table->key);
    while (table->run_count > 1 &&
           table->runs[table->run_count - 2].file.size <= RUN_RATIO * table->runs[table->run_count - 1].file.size)
        if (!merge_last_two(table, err)) return false;
    return true;
}

void disk_table_free(struct disk_table *table) {
    for (size_t i = 0; i < table->run_count; i++) free_run(&table->runs[i]);
    mem_free(table->runs);
    sorter_clear(&table->sorter);
    buffer_free(&table->key);
}

size_t disk_table_bytes(const struct disk_table *table) {
    size_t bytes = 0;
    for (size_t i = 0; i < table->run_count; i++) bytes += table->runs[i].fence_count * sizeof(struct fence);
    return bytes;
}

/* Aims the cursor at the only block that may have the hash, or at nothing. */
static void find_block(const struct disk_run *run, uint64_t hash, struct scratch_cursor *cursor) {
    size_t low = 0, high = run->fence_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (run->fences[middle].hash <= hash)
            low = middle + 1;
        else
            high = middle;
    }
    cursor->file = &run->file;
    cursor->end = low < run->fence_count ? run->fences[low].offset : run->file.size;
    bool may_have = low && (!run->fences_every_hash || run->fences[low - 1].hash == hash);
    cursor->next = may_have ? run->fences[low - 1].offset : cursor->end;
}

/* Moves a cursor to its next live row with the key. */
static bool advance(const struct disk_search *search, struct scratch_cursor *cursor, struct error *err) {
    while (scratch_next(cursor, err)) {
        int order = cursor->has_record ? str_compare(cursor->record.key, buffer_str(&search->key)) : 1;
        if (order > 0) cursor->has_record = false;
        if (order > 0 || (order == 0 && !is_dead(search->table, cursor->record))) return true;
    }
    return false;
}

static void choose_next(struct disk_search *search) {
    search->found = NULL;
    for (size_t i = 0; i < search->table->run_count; i++) {
        struct scratch_cursor *cursor = &search->cursors[i];
        if (!cursor->has_record) continue;
        if (!search->found || compare_parts(search->table->parts, cursor->record.tag, search->found->record.tag) < 0)
            search->found = cursor;
    }
}

bool disk_search_start(struct disk_search *search, struct str key, struct error *err) {
    const struct disk_table *table = search->table;
    if (!search->cursors) search->cursors = mem_zalloc(table->run_count * sizeof(*search->cursors));
    uint64_t hash = make_key(&search->key, key);
    for (size_t i = 0; i < table->run_count; i++) {
        find_block(&table->runs[i], hash, &search->cursors[i]);
        if (!advance(search, &search->cursors[i], err)) return false;
    }
    choose_next(search);
    return true;
}

bool disk_search_take(struct disk_search *search, struct arena *arena, struct str *row, struct error *err) {
    size_t length = search->found->record.value.length;
    char *bytes = arena_alloc(arena, length);
    *row = (struct str){bytes, length};
    if (!scratch_copy_value(search->found, bytes, err) || !advance(search, search->found, err)) return false;
    choose_next(search);
    return true;
}

void disk_search_free(struct disk_search *search) {
    for (size_t i = 0; search->cursors && i < search->table->run_count; i++) buffer_free(&search->cursors[i].window);
    mem_free(search->cursors);
    buffer_free(&search->key);
}
