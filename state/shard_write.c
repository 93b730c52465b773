/* Saving and spilling a shard, and keeping its runs few and mostly alive. */
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "state/database.h"
#include "state/shard.h"
#include "state/sorted_run_writer.h"

/* How many runs of a size are merged into one. Runs that no search reads can be left for longer. */
#define COLD_FAN_IN 4
#define HOT_FAN_IN 8
#define LEAST_SPILL_BYTES ((size_t)64 << 10)
#define TINY_RUN_BYTES 1024 /* Smaller runs count as this size. */

size_t shard_first_unsaved_run(const struct state_shard *shard) {
    size_t first = shard->run_count;
    while (first > 0 && shard->runs[first - 1]->is_unsaved) first--;
    return first;
}

/* Frees the runs from `first` up to `end`, and puts `run`, if there is one, in their place. */
static void replace_runs(struct state_shard *shard, size_t first, size_t end, struct sorted_run *run) {
    for (size_t i = first; i < end; i++) sorted_run_free(shard->runs[i]);
    if (run) shard->runs[first++] = run;
    memmove(shard->runs + first, shard->runs + end, (shard->run_count - end) * sizeof(struct sorted_run *));
    shard->run_count -= end - first;
}

static bool delete_run(struct state_shard *shard, size_t index, struct error *err) {
    if (!sorted_run_delete(shard->runs[index], err)) return false;
    replace_runs(shard, index, index + 1, NULL);
    return true;
}

static bool write_entries(struct state_shard *shard, enum scan_kind which, struct error *err) {
    struct entry_list list = shard_list(shard, which, 0);
    AUTO_FREE struct listed_entry *items = list.items;
    int64_t sequence = shard->run_count ? shard->runs[shard->run_count - 1]->header.sequence + 1 : 0;
    AUTO_WRITER struct sorted_run_writer writer =
        sorted_run_writer_start(&shard->context, sequence, (int64_t)list.count, !shard->run_count);
    AUTO_BUFFER struct buffer scratch = {0};
    for (size_t i = 0; i < list.count; i++) {
        entry_list_prefetch(&list, i);
        const struct hot_entry *entry = items[i].entry;
        uint32_t length = entry->public.value_length;
        char *packed = buffer_reserve(&scratch, value_pack_room(length));
        struct record record = {{hot_entry_key(entry), entry->hash, entry->public.expiry_us},
                                length,
                                value_pack(packed, entry->public.value, length),
                                entry->hides,
                                entry->is_deleted};
        if (!sorted_run_writer_add(&writer, &record, err)) return false;
    }
    buffer_free(&scratch);
    struct sorted_run *run;
    if (!sorted_run_writer_finish(&writer, &run, err)) return false;
    hot_table_mark_written(&shard->table, list);
    if (!run) return true;
    run->is_hot = run->is_unsaved = true;
    shard_push_run(shard, run);
    return true;
}

bool shard_write_changes(struct state_shard *shard, struct error *err) {
    return !shard->table.changed_page_count || write_entries(shard, SCAN_CHANGED, err);
}

/* Replaces all runs of a hot shard with one from memory, without reading them. */
static bool rewrite_from_memory(struct state_shard *shard, struct error *err) {
    while (shard->run_count)
        if (!delete_run(shard, shard->run_count - 1, err)) return false;
    CRASH_POINT("state_runs_deleted");
    return write_entries(shard, SCAN_ALL, err);
}

static bool merge_runs(struct state_shard *shard, size_t first, size_t end, struct error *err) {
    bool is_hot = true;
    int64_t records = 0;
    for (size_t i = first; i < end; i++) {
        is_hot &= shard->runs[i]->is_hot;
        records += shard->runs[i]->header.record_count;
        if (!sorted_run_delete_row(shard->runs[i], err)) return false;
    }
    AUTO_READER struct sorted_run_reader reader =
        sorted_run_reader_start(shard->runs + first, end - first, READ_AND_DELETE, 0);
    AUTO_WRITER struct sorted_run_writer writer =
        sorted_run_writer_start(&shard->context, shard->runs[first]->header.sequence, records, first == 0);
    do {
        if (!sorted_run_reader_next(&reader, err)) return false;
        if (reader.record && !sorted_run_writer_add(&writer, reader.record, err)) return false;
    } while (reader.record);
    CRASH_POINT("state_merging");
    struct sorted_run *merged;
    if (!sorted_run_writer_finish(&writer, &merged, err)) return false;
    if (merged) {
        merged->is_hot = is_hot;
        merged->is_unsaved = shard->runs[first]->is_unsaved;
    }
    replace_runs(shard, first, end, merged);
    return true;
}

/*
 * The oldest run, from `floor` on, such that the newer runs together are fan_in - 1 times its size; or run_count.
 * Merging from there makes sizes fall geometrically from oldest to newest, so both the number of runs and the rewrites
 * of a record are logarithmic.
 */
static size_t first_run_to_merge(const struct state_shard *shard, size_t floor) {
    size_t fan_in = shard_is_hot(shard) ? HOT_FAN_IN : COLD_FAN_IN, first = shard->run_count, newer_bytes = 0;
    for (size_t i = shard->run_count; i-- > floor;) {
        size_t bytes = (size_t)MAX(shard->runs[i]->header.entry_bytes, TINY_RUN_BYTES);
        /* The extra half lets runs of nearly one size count as equal. */
        if (shard->run_count - i >= fan_in && bytes * (fan_in - 1) <= newer_bytes + bytes / 2) first = i;
        newer_bytes += bytes;
    }
    return first;
}

bool shard_spill(struct state_shard *shard, struct error *err) {
    if (shard->scan.phase == SCAN_IN_MEMORY) return true;
    if (!shard_write_changes(shard, err)) return false;
    hot_table_clear(&shard->table);
    shard->scan.borrowed.length = 0;
    shard->context.blocks_read = 0;
    for (size_t i = 0; i < shard->run_count; i++) shard->runs[i]->is_hot = false;
    CRASH_POINT("state_spilled");
    /* Unsaved runs stay apart from saved ones, because they are what SCAN_CHANGED reads. */
    size_t first = first_run_to_merge(shard, MAX(shard_first_unsaved_run(shard), shard->scan.end_run));
    return first == shard->run_count || merge_runs(shard, first, shard->run_count, err);
}

/* The margin above the limit leaves most spills to the driver, which does all shards in parallel. */
bool state_is_short(const struct state_shard *shard) {
    size_t worthwhile = MAX((shard->limits->bytes >> shard->context.shard_bits) / 4, LEAST_SPILL_BYTES);
    size_t bytes = hot_table_bytes(&shard->table);
    if (bytes < worthwhile) return false;
    const struct budget *budget = budget_current();
    size_t limit = budget_limit(budget);
    /* Very large entries go sooner, since writing and reading one takes several times its size. */
    bool are_large = bytes / budget_share(128, SIZE_MAX) > shard->table.count;
    return budget_used(budget) > (are_large ? limit / 2 : limit + limit / 8);
}

bool state_spill_if_short(struct state_shard *shard, struct error *err) {
    if (!database_keep_going(shard->context.catalog.checkpoint, err)) return false;
    if (!state_is_short(shard)) return true;
    size_t bytes = hot_table_bytes(&shard->table);
    if (!shard_work_on(shard, shard_spill, err)) return false;
    if (bytes > WORTH_TRIMMING_BYTES) mem_trim();
    return true;
}

static bool expire_runs(struct state_shard *shard, int64_t bound_us, struct error *err) {
    for (size_t i = shard->run_count; i-- > 0;) {
        struct sorted_run *run = shard->runs[i];
        if (run->header.max_expiry_us <= bound_us) {
            if (!delete_run(shard, i, err)) return false;
        } else if (sorted_run_may_hold_due(run, bound_us)) {
            run->header.live_from_us = bound_us + 1;
            run->needs_row = true;
        }
    }
    return true;
}

static int64_t stored_records(const struct state_shard *shard) {
    int64_t records = 0;
    for (size_t i = 0; i < shard->run_count; i++) records += shard->runs[i]->header.record_count;
    return records;
}

/* When most entries are to be written anyway, or most stored records are dead or replaced. */
static bool is_worth_rewriting(const struct state_shard *shard) {
    size_t live = hot_table_live_count(&shard->table), changed = shard->table.changed_count;
    return changed * 4 > live * 3 || (size_t)stored_records(shard) + changed > live * 3;
}

static bool compact(struct state_shard *shard, struct error *err) {
    bool is_hot = shard_is_hot(shard);
    /* Deleted and replaced records must not keep their space until the newer runs have caught up with the oldest. */
    size_t first = !is_hot && stored_records(shard) > shard->key_count * 3 ? 0 : first_run_to_merge(shard, 0);
    if (first < shard->run_count)
        return first == 0 && is_hot ? rewrite_from_memory(shard, err) : merge_runs(shard, first, shard->run_count, err);
    /* A few long-lived records must not keep a large run's space. */
    for (size_t i = shard->run_count; !is_hot && i-- > 0;) {
        const struct sorted_run_header *header = &shard->runs[i]->header;
        if (header->late_expiry_us < header->live_from_us && !merge_runs(shard, i, i + 1, err)) return false;
    }
    return true;
}

bool shard_save(struct state_shard *shard, struct error *err) {
    shard_end_scan(shard);
    size_t before = hot_table_live_count(&shard->table);
    hot_table_evict(&shard->table, shard->save_bound_us);
    shard->key_count -= (int64_t)(before - hot_table_live_count(&shard->table));
    if (!expire_runs(shard, shard->save_bound_us, err)) return false;
    bool rewrite = shard_is_hot(shard) && is_worth_rewriting(shard);
    if (!(rewrite ? rewrite_from_memory(shard, err) : shard_write_changes(shard, err)) || !compact(shard, err))
        return false;
    for (size_t i = 0; i < shard->run_count; i++) {
        struct sorted_run *run = shard->runs[i];
        if (run->needs_row && !sorted_run_put_row(run, err)) return false;
        run->is_unsaved = run->needs_row = false;
    }
    int64_t most_keys = shard_is_hot(shard) ? (int64_t)shard->table.count : stored_records(shard);
    shard->key_count = MIN(shard->key_count, most_keys);
    return true;
}
