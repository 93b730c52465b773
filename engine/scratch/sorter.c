#include "engine/scratch/sorter.h"

#include "core/base/budget.h"

#include <endian.h>
#include <stdlib.h>

/* Sorting this much takes well under a second, so a stop is seen in time. */
#define MOST_HELD_BYTES ((size_t)64 << 20)
#define LEAST_RUN_BYTES ((size_t)1 << 20)

struct entry {
    uint64_t prefix[2]; /* The key's first bytes, which decide most comparisons. */
    size_t offset;      /* In `records`. */
};

static size_t entry_count(const struct sorter *sorter) { return sorter->entries.length / sizeof(struct entry); }

static struct scratch_record held_record(const struct sorter *sorter, size_t index) {
    return scratch_record_at(sorter->records.data + ((const struct entry *)(void *)sorter->entries.data)[index].offset);
}

static int compare_entries(const void *first, const void *second, void *records) {
    const struct entry *a = first, *b = second;
    for (size_t i = 0; i < COUNT_OF(a->prefix); i++)
        if (a->prefix[i] != b->prefix[i]) return a->prefix[i] < b->prefix[i] ? -1 : 1;
    int order = str_compare(scratch_record_at((char *)records + a->offset).key,
                            scratch_record_at((char *)records + b->offset).key);
    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

static void sort_held(struct sorter *sorter) {
    if (entry_count(sorter))
        qsort_r(sorter->entries.data, entry_count(sorter), sizeof(struct entry), compare_entries, sorter->records.data);
}

static bool write_run(struct sorter *sorter, struct error *err) {
    sort_held(sorter);
    size_t count = entry_count(sorter);
    if (sorter->wanted && count >= sorter->wanted) {
        count = sorter->wanted;
        struct str last = held_record(sorter, count - 1).key;
        sorter->cutoff.length = 0;
        buffer_append(&sorter->cutoff, last.data, last.length);
    }
    for (size_t i = 0; i < count; i++)
        if (!scratch_append(&sorter->file, held_record(sorter, i), err)) return false;
    buffer_append(&sorter->run_ends, &sorter->file.size, sizeof(sorter->file.size));
    buffer_free(&sorter->records);
    buffer_free(&sorter->entries);
    return true;
}

bool sorter_add(struct sorter *sorter, struct scratch_record record, struct error *err) {
    if (sorter->cutoff.length && str_compare(record.key, buffer_str(&sorter->cutoff)) >= 0) return true;
    struct entry entry = {.offset = sorter->records.length};
    bytes_put(entry.prefix, record.key.data, MIN(record.key.length, sizeof(entry.prefix)));
    for (size_t i = 0; i < COUNT_OF(entry.prefix); i++) entry.prefix[i] = be64toh(entry.prefix[i]);
    buffer_append(&sorter->entries, &entry, sizeof(entry));
    scratch_record_append(&sorter->records, record);
    sorter->count++;
    sorter->bytes += sorter->records.length - entry.offset;
    sorter->longest_key = MAX(sorter->longest_key, record.key.length);

    size_t held = sorter->records.length + 2 * sorter->entries.length; /* qsort_r takes a copy. */
    bool has_enough = sorter->wanted && entry_count(sorter) / 2 >= sorter->wanted;
    if (held < LEAST_RUN_BYTES) return true;
    return (held < budget_share(8, MOST_HELD_BYTES) && !has_enough && !budget_is_short()) || write_run(sorter, err);
}

static bool next_held(struct record_stream *stream, struct error *err) {
    (void)err;
    struct sorter *sorter = (struct sorter *)stream;
    stream->has_record = sorter->next_entry < entry_count(sorter);
    if (stream->has_record) stream->record = held_record(sorter, sorter->next_entry++);
    return true;
}

static size_t run_count(const struct sorter *sorter) { return sorter->run_ends.length / sizeof(int64_t); }

static bool start_merge(struct sorter *sorter, size_t first, size_t most, struct error *err) {
    const int64_t *ends = (void *)sorter->run_ends.data;
    run_merger_free(&sorter->merger);
    for (size_t i = first; i < MIN(first + most, run_count(sorter)); i++)
        if (!run_merger_add(&sorter->merger, &sorter->file, i ? ends[i - 1] : 0, ends[i], err)) return false;
    return true;
}

static bool copy_records(struct record_stream *stream, struct scratch_file *out, struct error *err) {
    while (stream->next(stream, err)) {
        if (!stream->has_record) return true;
        if (!scratch_append(out, stream->record, err)) return false;
    }
    return false;
}

/* Makes one run of every `ways`, in a new file. */
static bool merge_pass(struct sorter *sorter, size_t ways, struct error *err) {
    struct scratch_file merged = {sorter->file.place};
    struct buffer ends = {0};
    bool good = true;
    for (size_t first = 0; good && first < run_count(sorter); first += ways) {
        good = start_merge(sorter, first, ways, err) && copy_records(&sorter->merger.stream, &merged, err);
        buffer_append(&ends, &merged.size, sizeof(merged.size));
    }
    scratch_close(&sorter->file);
    buffer_free(&sorter->run_ends);
    sorter->file = merged;
    sorter->run_ends = ends;
    return good && scratch_flush(&sorter->file, err);
}

struct record_stream *sorter_finish(struct sorter *sorter, struct error *err) {
    if (!run_count(sorter)) {
        sort_held(sorter);
        sorter->held.next = next_held;
        return &sorter->held;
    }
    if (!write_run(sorter, err) || !scratch_flush(&sorter->file, err)) return NULL;
    size_t ways = MAX(budget_share(8, MOST_HELD_BYTES) / (SCRATCH_WINDOW_BYTES + sorter->longest_key), 2);
    while (run_count(sorter) > ways)
        if (!merge_pass(sorter, ways, err)) return NULL;
    return start_merge(sorter, 0, ways, err) ? &sorter->merger.stream : NULL;
}

void sorter_clear(struct sorter *sorter) {
    struct buffer *buffers[] = {&sorter->records, &sorter->entries, &sorter->run_ends, &sorter->cutoff};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_free(buffers[i]);
    run_merger_free(&sorter->merger);
    scratch_close(&sorter->file);
    *sorter = (struct sorter){.file.place = sorter->file.place};
}
