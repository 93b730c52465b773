/*
 * A scan lists the entries in memory when every entry that it could return is there. Otherwise it writes the changes
 * out and reads the sorted runs. Both ways go in key order, so spills, restarts and thread counts do not change the
 * result.
 */
#include "core/base/memory.h"
#include "state/database.h"
#include "state/shard.h"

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
        scan->list = hot_table_list(&shard->table, scan->kind, scan->bound_us);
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

static size_t next_in_memory(struct shard_scan *scan, struct state_entry **entries, size_t room) {
    size_t count = MIN(room, scan->list.count - scan->position);
    for (size_t i = 0; i < count; i++) {
        entry_list_prefetch(&scan->list, scan->position);
        entries[i] = &scan->list.items[scan->position++].entry->public;
    }
    return count;
}

/* The newest version in the runs from `first` up to `end`. */
static bool find_in_runs(struct state_shard *shard, size_t first, size_t end, const struct state_key *key,
                         struct record *record, bool *found, struct error *err) {
    *found = false;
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
    if (scan->kind == SCAN_DUE &&
        !find_in_runs(shard, scan->reader.source + 1, scan->end_run, &record->key, &newer, &has_newer, err))
        return false;
    if (has_newer) return true;
    *entry = hot_table_find(&shard->table, &record->key);
    if (*entry) return true;
    /* The owner may have changed it since the scan began, and a spill may have written that. */
    if (!find_in_runs(shard, scan->end_run, shard->run_count, &record->key, &newer, &has_newer, err)) return false;
    *entry = shard_add_record(shard, has_newer ? &newer : record);
    buffer_append(&scan->borrowed, (const void *)entry, sizeof(struct hot_entry *));
    return true;
}

static bool next_in_runs(struct state_shard *shard, struct state_entry **entries, size_t room, size_t *count,
                         struct error *err) {
    struct shard_scan *scan = &shard->scan;
    struct hot_entry **borrowed = (void *)scan->borrowed.data;
    for (size_t i = 0; i < scan->borrowed.length / sizeof(struct hot_entry *); i++)
        hot_table_remove_if_unchanged(&shard->table, borrowed[i]);
    scan->borrowed.length = 0;
    while (*count < room) {
        struct hot_entry *entry;
        if (!sorted_run_reader_next(&scan->reader, err)) return false;
        if (!scan->reader.record) break;
        if (!take_record(shard, &entry, err)) return false;
        if (entry) entries[(*count)++] = &entry->public;
    }
    return true;
}

bool state_scan_next(struct state_shard *shard, struct state_entry **entries, size_t *count, struct error *err) {
    struct shard_scan *scan = &shard->scan;
    size_t room = *count;
    *count = 0;
    if (scan->phase == SCAN_REQUESTED && !begin_scan(shard, err)) return false;
    if (scan->phase == SCAN_IN_MEMORY) *count = next_in_memory(scan, entries, room);
    if (scan->phase == SCAN_IN_RUNS && !next_in_runs(shard, entries, room, count, err)) return false;
    if (*count < room) shard_end_scan(shard);
    shard_publish_memory(shard);
    return true;
}
