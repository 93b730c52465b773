#include "engine/operators/join/lookup_disk.h"

#include "core/base/hash.h"
#include "core/base/memory.h"

#include <endian.h>

/* A shorter read is no faster. */
#define LEAST_BLOCK_BYTES 256
/* A run is more than this many times as large as the next, so there are few, and a row is rewritten seldom. */
#define RUN_RATIO 4
/* See `gap_ends`. */
#define BLOCKS_PER_STRETCH 4

/*
 * Where a block ends. All records with one hash are in one block, and only its last hash may have many, so no search
 * passes over those of a hot key.
 */
struct fence {
    uint64_t last_hash;
    int64_t end;
};

/* A record's key is the hash of the join key and then the join key; its tag is its part, and its value the row. */
struct disk_run {
    struct scratch_file file;
    size_t record_count;
    struct fence *fences;
    size_t fence_count;
    bool fences_every_hash; /* As a run of few keys does, so that it is not read for a key that it lacks. */
    int64_t block_bytes;    /* Otherwise a block ends with the hash that fills so many. */
    /*
     * For each stretch of the file, an offset before which all records from its start on are dead. Searches note what
     * they have passed over, so a key's dropped rows are read once, and dropping them rewrites nothing.
     */
    _Atomic int64_t *gap_ends;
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
    mem_free(run->gap_ends);
}

static size_t stretch_at(const struct disk_run *run, int64_t offset) {
    return (size_t)(offset / (BLOCKS_PER_STRETCH * run->block_bytes));
}

static int64_t block_start(const struct disk_run *run, size_t block) { return block ? run->fences[block - 1].end : 0; }

/* Takes the records up to `fence` into the last block, or into a new one. */
static void move_fence(struct disk_run *run, struct fence fence) {
    size_t count = run->fence_count;
    bool extends =
        count &&
        (run->fences[count - 1].last_hash == fence.last_hash ||
         (!run->fences_every_hash && run->fences[count - 1].end - block_start(run, count - 1) < run->block_bytes));
    run->fence_count += !extends;
    run->fences[run->fence_count - 1] = fence;
}

static void thin_fences(struct disk_run *run) {
    size_t count = run->fence_count;
    run->fences_every_hash = false;
    run->fence_count = 0;
    for (size_t i = 0; i < count; i++) move_fence(run, run->fences[i]);
}

static bool finish_run(struct disk_run *run, struct error *err) {
    run->fences = mem_resize(run->fences, (run->fence_count + 1) * sizeof(*run->fences));
    run->gap_ends = mem_zalloc((stretch_at(run, run->file.size) + 1) * sizeof(*run->gap_ends));
    return scratch_flush(&run->file, err);
}

/* The stream has at most `count` records, of `bytes` in all. The run is to be freed also after a failure. */
static bool write_run(const struct disk_table *table, struct record_stream *stream, size_t count, size_t bytes,
                      struct disk_run *run, struct error *err) {
    size_t most_fences = table->index_bytes / sizeof(struct fence) + 1;
    *run = (struct disk_run){{table->sorter.file.place},
                             .fences_every_hash = true,
                             .block_bytes = (int64_t)MAX(bytes / most_fences + 1, LEAST_BLOCK_BYTES)};
    run->fences = mem_alloc(MIN(count, most_fences + 1) * sizeof(*run->fences));
    while (stream->next(stream, err)) {
        if (!stream->has_record) return finish_run(run, err);
        if (is_dead(table, stream->record)) continue;
        if (!scratch_append(&run->file, stream->record, err)) return false;
        run->record_count++;
        move_fence(run, (struct fence){hash_of(stream->record), run->file.size});
        if (run->fences_every_hash && run->fence_count > most_fences) thin_fences(run);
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
    for (const struct disk_run *run = table->runs; run != table->runs + table->run_count; run++)
        bytes += run->fence_count * sizeof(*run->fences) + stretch_at(run, run->file.size) * sizeof(*run->gap_ends);
    return bytes;
}

/* Aims the cursor at the only block that may have the hash, or at nothing. */
static void find_block(const struct disk_run *run, uint64_t hash, struct scratch_cursor *cursor) {
    size_t low = 0, high = run->fence_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (run->fences[middle].last_hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    cursor->file = &run->file;
    cursor->next = block_start(run, low);
    bool may_have = low < run->fence_count && (!run->fences_every_hash || run->fences[low].last_hash == hash);
    cursor->end = may_have ? run->fences[low].end : cursor->next;
}

/* Moves a cursor to its next live row with the key. */
static bool advance(const struct disk_search *search, struct scratch_cursor *cursor, struct error *err) {
    const struct disk_run *run = &search->table->runs[cursor - search->cursors];
    int64_t dead_from = -1;
    _Atomic int64_t *gap_end = NULL; /* Of the first stretch that begins among the dead rows. */
    for (int64_t start = cursor->next; scratch_next(cursor, err); start = cursor->next) {
        int order = cursor->has_record ? str_compare(cursor->record.key, buffer_str(&search->key)) : 1;
        if (order < 0) continue;
        if (order > 0) cursor->has_record = false;
        if (order > 0 || !is_dead(search->table, cursor->record)) {
            if (gap_end) *gap_end = start;
            return true;
        }
        if (dead_from < 0) dead_from = start;
        size_t stretch = stretch_at(run, start);
        if (!gap_end && stretch != stretch_at(run, dead_from)) gap_end = &run->gap_ends[stretch];
        cursor->next = MAX(cursor->next, run->gap_ends[stretch]);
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
