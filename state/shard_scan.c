/*
 * A scan lists the entries in memory when every entry that it could return is there. Otherwise it writes the changes
 * out and reads the sorted runs. Both ways go in key order, so spills, restarts and thread counts do not change the
 * result.
 */
#include "core/base/memory.h"
#include "state/database.h"
#include "state/shard.h"

#define GIVEN_AT_ONCE_BYTES ((size_t)1 << 20)

void shard_end_scan(struct state_shard *shard) {
    struct shard_scan *scan = &shard->scan;
    mem_free(scan->list.items);
    sorted_run_reader_free(&scan->reader);
    buffer_free(&scan->borrowed);
    *scan = (struct shard_scan){0};
}

static bool needs_runs(const struct state_shard *shard) {
    const struct shard_scan *scan = &shard->scan;
    if (scan->kind == SCAN_CHANGED) return shard_first_unsaved_run(shard) < shard->run_count;
    for (size_t i = 0; i < shard->run_count; i++)
        if (!shard->runs[i]->is_hot &&
            (scan->kind == SCAN_ALL || sorted_run_may_hold_due(shard->runs[i], scan->bound_us)))
            return true;
    return false;
}

static bool begin_scan(struct state_shard *shard, struct error *err) {
    struct shard_scan *scan = &shard->scan;
    if (!needs_runs(shard)) {
        scan->list = shard_list(shard, scan->kind, scan->bound_us);
        scan->phase = SCAN_IN_MEMORY;
        return true;
    }
    if (!shard_write_changes(shard, err)) return checkpoint_abandon(shard->context.catalog.checkpoint, err);
    size_t first = scan->kind == SCAN_CHANGED ? shard_first_unsaved_run(shard) : 0;
    scan->end_run = shard->run_count;
    scan->reader = sorted_run_reader_start(shard->runs + first, scan->end_run - first,
                                           scan->kind == SCAN_DUE ? READ_DUE : READ_LIVE, scan->bound_us);
    scan->phase = SCAN_IN_RUNS;
    return true;
}

/* The newest version in the runs from `first` up to `end`. */
static bool find_in_runs(struct state_shard *shard, size_t first, size_t end, const struct state_key *key,
                         struct record *record, bool *found, struct error *err) {
    *found = false;
    for (size_t i = first; i < end; i++)
        if (shard->runs[i]->found.capacity > LARGE_BLOCK_BYTES) sorted_run_forget_block(shard->runs[i]);
    for (size_t i = end; i-- > first && !*found;)
        if (!sorted_run_find(shard->runs[i], sorted_run_locate(shard->runs[i], key->hash), key, record, found, err))
            return false;
    return true;
}

/* The entry for the reader's record, or NULL if the scan is not to give it. */
static bool take_record(struct state_shard *shard, struct hot_entry **entry, struct error *err) {
    struct shard_scan *scan = &shard->scan;
    const struct record *record = scan->reader.record;
    struct record newer;
    bool has_newer = false;
    *entry = NULL;
    if (record->is_tombstone) return true;
    if (scan->kind == SCAN_DUE &&
        !find_in_runs(shard, scan->reader.source + 1, scan->end_run, &record->key, &newer, &has_newer, err))
        return false;
    if (has_newer) return true;
    *entry = hot_table_find(&shard->table, &record->key);
    if (*entry) return true;
    /* The owner may have changed it since the scan began, and a spill may have written that. */
    if (!find_in_runs(shard, scan->end_run, shard->run_count, &record->key, &newer, &has_newer, err)) return false;
    if (has_newer && newer.is_tombstone) return true;
    *entry = shard_add_record(shard, has_newer ? &newer : record);
    buffer_append(&scan->borrowed, (const void *)entry, sizeof(struct hot_entry *));
    return true;
}

static void drop_borrowed(struct state_shard *shard) {
    struct buffer *borrowed = &shard->scan.borrowed;
    for (size_t i = 0; i < borrowed->length / sizeof(struct hot_entry *); i++)
        hot_table_remove_if_unchanged(&shard->table, ((struct hot_entry **)(void *)borrowed->data)[i]);
    borrowed->length = 0;
}

/* `*entry` is NULL for a record that is skipped, and at the end, which it records. */
static bool step(struct state_shard *shard, struct hot_entry **entry, struct error *err) {
    struct shard_scan *scan = &shard->scan;
    *entry = NULL;
    if (scan->phase == SCAN_IN_RUNS) {
        if (!sorted_run_reader_next(&scan->reader, err)) return false;
        if (scan->reader.record) return take_record(shard, entry, err);
    } else if (scan->position < scan->list.count) {
        entry_list_prefetch(&scan->list, scan->position);
        *entry = scan->list.items[scan->position++].entry;
        return true;
    }
    shard_end_scan(shard);
    return true;
}

bool state_is_scanning(const struct state_shard *shard) { return shard->scan.phase != SCAN_IDLE; }

bool state_scan_next(struct state_shard *shard, struct state_entry **entries, size_t *count, struct error *err) {
    size_t room = *count, bytes = 0;
    *count = 0;
    if (shard->scan.phase == SCAN_REQUESTED && !begin_scan(shard, err)) return false;
    drop_borrowed(shard);
    while (state_is_scanning(shard) && *count < room && bytes < GIVEN_AT_ONCE_BYTES) {
        struct hot_entry *entry;
        if (!step(shard, &entry, err)) return false;
        if (!entry || entry->is_deleted) continue;
        entries[(*count)++] = &entry->public;
        bytes += entry->public.key_length + (size_t)entry->public.value_length;
    }
    shard_publish_memory(shard);
    return true;
}
