/* Finding keys: in memory, else in the runs from newest to oldest. */
#include "state/shard.h"

#include "core/base/memory.h"

#define LOOKUP_KEYS 128
#define ENTRY_OVERHEAD_BYTES (sizeof(struct hot_entry) + 32) /* With padding and its cells in the index. */

void shard_free(struct state_shard *shard) {
    shard_end_scan(shard);
    hot_table_clear(&shard->table);
    for (size_t i = 0; i < shard->run_count; i++) sorted_run_free(shard->runs[i]);
    mem_free(shard->runs);
}

void shard_publish_memory(struct state_shard *shard) {
    size_t bytes = hot_table_bytes(&shard->table) + shard->context.memory;
    atomic_store_explicit(&shard->memory, bytes, memory_order_relaxed);
}

void shard_push_run(struct state_shard *shard, struct sorted_run *run) {
    shard->runs = mem_resize(shard->runs, (shard->run_count + 1) * sizeof(struct sorted_run *));
    shard->runs[shard->run_count++] = run;
}

bool shard_is_hot(const struct state_shard *shard) {
    for (size_t i = 0; i < shard->run_count; i++)
        if (!shard->runs[i]->is_hot) return false;
    return true;
}

size_t shard_cold_bytes(const struct state_shard *shard) {
    int64_t records = 0, bytes = 0;
    for (size_t i = 0; i < shard->run_count; i++) {
        if (shard->runs[i]->is_hot) continue;
        records += shard->runs[i]->header.record_count;
        bytes += shard->runs[i]->header.entry_bytes;
    }
    return (size_t)bytes + (size_t)MIN(records, shard->key_count) * ENTRY_OVERHEAD_BYTES;
}

struct hot_entry *shard_add_record(struct state_shard *shard, const struct record *record) {
    struct hot_entry *entry = hot_table_add(&shard->table, &record->key, record->value_length);
    value_unpack(entry->public.value, record->value_length, record->packed_value.data);
    return entry;
}

bool shard_load(struct state_shard *shard, struct error *err) {
    AUTO_READER struct sorted_run_reader reader = sorted_run_reader_start(shard->runs, shard->run_count, READ_LIVE, 0);
    for (;;) {
        if (!sorted_run_reader_next(&reader, err)) return false;
        if (!reader.record) break;
        if (!hot_table_find(&shard->table, &reader.record->key)) shard_add_record(shard, reader.record);
    }
    for (size_t i = 0; i < shard->run_count; i++) {
        struct sorted_run *run = shard->runs[i];
        run->is_hot = true;
        for (size_t segment = 0; segment < run->segment_count; segment++) sorted_run_forget_directory(run, segment);
    }
    shard->key_count = (int64_t)shard->table.count;
    return true;
}

/* Halving a filter adds the same share of wasted reads to any run, so the largest directories are halved first. */
void shard_budget_directories(struct state_shard *shard) {
    AUTO_FREE unsigned *halvings = mem_zalloc(shard->run_count * sizeof *halvings);
    for (;;) {
        size_t total = 0, largest = 0, largest_bytes = 0;
        for (size_t i = 0; i < shard->run_count; i++) {
            size_t bytes = sorted_run_directory_bytes(shard->runs[i], halvings[i]);
            total += bytes;
            if (bytes <= largest_bytes) continue;
            largest = i;
            largest_bytes = bytes;
        }
        if (total <= shard->memory_limit / 8 * 5) break;
        halvings[largest]++;
    }
    for (size_t i = 0; i < shard->run_count; i++) sorted_run_set_halvings(shard->runs[i], halvings[i]);
}

/* Loads the keys that are live in the run. It leaves in `keys` only those that the run has no record of. */
static bool fetch_from_run(struct state_shard *shard, struct sorted_run *run, const struct state_key **keys,
                           size_t *count, struct error *err) {
    size_t segments[LOOKUP_KEYS], wanted = *count;
    for (size_t i = 0; i < wanted; i++) segments[i] = sorted_run_locate(run, keys[i]->hash);
    *count = 0;
    for (size_t i = 0; i < wanted; i++) {
        struct record record;
        bool found;
        if (!sorted_run_find(run, segments[i], keys[i], &record, &found, err)) return false;
        if (!found)
            keys[(*count)++] = keys[i];
        else if (record.key.expiry_us >= run->header.live_from_us && !hot_table_find(&shard->table, keys[i]))
            shard_add_record(shard, &record);
    }
    return true;
}

static bool fetch(struct state_shard *shard, const struct state_key *keys, size_t count, struct error *err) {
    const struct state_key *missing[LOOKUP_KEYS];
    size_t missing_count = 0;
    for (size_t i = 0; i < count; i++) {
        hot_table_prefetch(&shard->table, keys, count, i);
        if (!hot_table_find(&shard->table, &keys[i])) missing[missing_count++] = &keys[i];
    }
    for (size_t i = shard->run_count; i-- > 0 && missing_count;)
        if (!shard->runs[i]->is_hot && !fetch_from_run(shard, shard->runs[i], missing, &missing_count, err))
            return false;
    return true;
}

/* Once single reads have cost as much as reading everything would, a shard that fits is loaded whole. */
static bool is_worth_loading(const struct state_shard *shard) {
    enum { KEYS_LOADED_FOR_ONE_READ = 32 };
    int64_t reads = shard->context.blocks_read;
    return reads > 0 && reads * KEYS_LOADED_FOR_ONE_READ >= shard->key_count &&
           hot_table_bytes(&shard->table) + shard_cold_bytes(shard) <= shard->memory_limit / 2;
}

bool state_upsert(struct state_shard *shard, const struct state_key *keys, size_t count, uint32_t new_length,
                  struct state_entry **entries, bool *created, struct error *err) {
    /* These keys may hit entries that a scan loaded, so the scan must not drop them. */
    shard->scan.borrowed.length = 0;
    if (!shard_is_hot(shard) && is_worth_loading(shard) && !shard_load(shard, err)) return false;
    bool is_hot = shard_is_hot(shard);
    for (size_t first = 0, group; first < count; first += group) {
        group = is_hot ? count : MIN(count - first, LOOKUP_KEYS);
        if (!is_hot && !fetch(shard, keys + first, group, err)) return false;
        size_t before = shard->table.count;
        hot_table_upsert(&shard->table, keys + first, group, new_length, entries + first, created + first);
        shard->key_count += (int64_t)(shard->table.count - before);
    }
    shard_publish_memory(shard);
    return true;
}

struct str state_entry_key(const struct state_entry *entry) {
    return hot_entry_key((const struct hot_entry *)entry);
}

void state_touch(struct state_shard *shard, struct state_entry *entry) {
    hot_table_touch(&shard->table, hot_entry_of(entry));
}

void state_resize(struct state_shard *shard, struct state_entry *entry, uint32_t length) {
    hot_table_resize(&shard->table, hot_entry_of(entry), length);
    shard_publish_memory(shard);
}

void state_set_expiry(struct state_shard *shard, struct state_entry *entry, int64_t expiry_us) {
    hot_table_set_expiry(&shard->table, hot_entry_of(entry), expiry_us);
}
