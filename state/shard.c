/* Finding keys: in memory, else in the runs from newest to oldest. */
#include "state/shard.h"

#include "core/base/memory.h"
#include "core/os/clock.h"

#define LOOKUP_KEYS 128
#define READ_AT_ONCE_BYTES ((size_t)1 << 20)
#define ENTRY_OVERHEAD_BYTES (sizeof(struct hot_entry) + 32) /* With padding and its cells in the index. */

void shard_free(struct state_shard *shard) {
    shard_end_scan(shard);
    hot_table_clear(&shard->table);
    for (size_t i = 0; i < shard->run_count; i++) sorted_run_free(shard->runs[i]);
    mem_free(shard->runs);
}

void shard_publish_memory(struct state_shard *shard) {
    size_t bytes = hot_table_bytes(&shard->table);
    atomic_store_explicit(&shard->table_memory, bytes, memory_order_relaxed);
    atomic_store_explicit(&shard->memory, bytes + shard->context.memory, memory_order_relaxed);
}

bool shard_work_on(struct state_shard *shard, bool (*work)(struct state_shard *, struct error *), struct error *err) {
    bool done = work(shard, err);
    for (size_t i = 0; i < shard->run_count; i++) sorted_run_forget_block(shard->runs[i]);
    shard_budget_directories(shard);
    shard_publish_memory(shard);
    return done || checkpoint_abandon(shard->context.catalog.checkpoint, err);
}

struct entry_list shard_list(struct state_shard *shard, enum scan_kind kind, int64_t bound_us) {
    struct entry_list list = hot_table_list(&shard->table, kind, bound_us);
    entry_list_sort(&list, shard->context.shard_bits);
    return list;
}

/* A cold run does not know which of its live records is the earliest. */
int64_t shard_next_expiry_us(const struct state_shard *shard) {
    int64_t next_us = hot_table_min_expiry_us(&shard->table);
    for (size_t i = 0; i < shard->run_count; i++) {
        const struct sorted_run_header *header = &shard->runs[i]->header;
        int64_t earliest_us = MAX(header->min_expiry_us, saturating_add(header->live_from_us, US_PER_SECOND));
        if (!shard->runs[i]->is_hot) next_us = MIN(next_us, earliest_us);
    }
    return next_us;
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
        if (!reader.record->is_tombstone && !hot_table_find(&shard->table, &reader.record->key))
            shard_add_record(shard, reader.record);
    }
    for (size_t i = 0; i < shard->run_count; i++) {
        struct sorted_run *run = shard->runs[i];
        run->is_hot = true;
        for (size_t segment = 0; segment < run->segment_count; segment++) sorted_run_forget_directory(run, segment);
    }
    shard->key_count = (int64_t)hot_table_live_count(&shard->table);
    return true;
}

static size_t share_of(const struct state_shard *shard, size_t bytes) {
    return (size_t)((double)bytes * (double)shard->directory_demand / (double)MAX(shard->limits->directory_demand, 1));
}

static void publish_demand(struct state_shard *shard) {
    size_t demand = 0;
    for (size_t i = 0; i < shard->run_count; i++) demand += sorted_run_directory_bytes(shard->runs[i], 0);
    shard->limits->directory_demand += demand - shard->directory_demand;
    shard->directory_demand = demand;
}

/* Halving a filter adds the same share of wasted reads to any run, so the largest directories are halved first. */
void shard_budget_directories(struct state_shard *shard) {
    publish_demand(shard);
    size_t limit = share_of(shard, shard->limits->filter_bytes);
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
        if (total <= limit) break;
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
        else if (record_is_live(run, &record) && !hot_table_find(&shard->table, keys[i]))
            shard_add_record(shard, &record);
    }
    if (run->found.capacity > LARGE_BLOCK_BYTES) sorted_run_forget_block(run);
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
        if ((!shard->runs[i]->is_hot || shard->runs[i]->may_hide) &&
            !fetch_from_run(shard, shard->runs[i], missing, &missing_count, err))
            return false;
    return true;
}

/* Once single reads have cost as much as reading everything would, a shard that fits is loaded whole. */
static bool is_worth_loading(const struct state_shard *shard) {
    enum { KEYS_LOADED_FOR_ONE_READ = 32 };
    int64_t reads = shard->context.blocks_read;
    return reads > 0 && reads * KEYS_LOADED_FOR_ONE_READ >= shard->key_count &&
           hot_table_bytes(&shard->table) + shard_cold_bytes(shard) <= share_of(shard, shard->limits->bytes) / 2;
}

static bool begin_search(struct state_shard *shard, bool *is_hot, struct error *err) {
    /* The search may hit entries that a scan loaded, so the scan must not drop them. */
    shard->scan.borrowed.length = 0;
    *is_hot = shard_is_hot(shard);
    if (*is_hot || !is_worth_loading(shard)) return true;
    *is_hot = true;
    return shard_load(shard, err);
}

bool state_upsert(struct state_shard *shard, const struct state_key *keys, size_t count, uint32_t new_length,
                  struct state_entry **entries, bool *created, struct error *err) {
    bool is_hot;
    if (!begin_search(shard, &is_hot, err)) return false;
    for (size_t first = 0, group; first < count; first += group) {
        group = is_hot ? count : MIN(count - first, LOOKUP_KEYS);
        if (!is_hot && !fetch(shard, keys + first, group, err)) return false;
        size_t before = hot_table_live_count(&shard->table);
        hot_table_upsert(&shard->table, keys + first, group, new_length, entries + first, created + first);
        shard->key_count += (int64_t)(hot_table_live_count(&shard->table) - before);
    }
    shard_publish_memory(shard);
    return true;
}

size_t shard_mean_entry_bytes(const struct state_shard *shard) {
    enum { UNUSED_SLOTS = 8 }; /* So that a nearly empty table does not seem to have large entries. */
    size_t bytes = hot_table_bytes(&shard->table) / (shard->table.count + UNUSED_SLOTS);
    for (size_t i = 0; i < shard->run_count; i++)
        bytes = MAX(bytes, (size_t)(shard->runs[i]->header.entry_bytes / shard->runs[i]->header.record_count));
    return bytes;
}

size_t state_keys_at_once(const struct state_shard *shard) {
    return shard_is_hot(shard) ? SIZE_MAX : READ_AT_ONCE_BYTES / (shard_mean_entry_bytes(shard) + 1) + 1;
}

bool state_find(struct state_shard *shard, struct str key, struct state_entry **entry, struct error *err) {
    struct state_key wanted = state_key_in(shard, key, 0);
    bool is_hot;
    if (!begin_search(shard, &is_hot, err)) return false;
    struct hot_entry *found = hot_table_find(&shard->table, &wanted);
    if (!found && !is_hot) {
        if (!fetch(shard, &wanted, 1, err)) return false;
        found = hot_table_find(&shard->table, &wanted);
        shard_publish_memory(shard);
    }
    *entry = found && !found->is_deleted ? &found->public : NULL;
    return true;
}

struct state_shard *state_family(struct state_shard *shard, enum state_family family) {
    return shard - shard->context.family + family;
}

enum state_family state_family_of(const struct state_shard *shard) { return shard->context.family; }

struct state_key state_key_in(const struct state_shard *shard, struct str bytes, int64_t expiry_us) {
    return (struct state_key){bytes, hash_in_shard(&shard->context, bytes), expiry_us};
}

uint64_t state_new_id(struct state_shard *shard) { return (uint64_t)++state_family(shard, FAMILY_KEYS)->last_id; }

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

void state_delete(struct state_shard *shard, struct state_entry *entry) {
    hot_table_delete(&shard->table, hot_entry_of(entry));
    shard->key_count--;
}

void state_delete_key(struct state_shard *shard, const struct state_key *key) {
    struct hot_entry *entry = hot_table_find(&shard->table, key);
    state_delete(shard, &(entry ? entry : hot_table_add(&shard->table, key, 0))->public);
    shard_publish_memory(shard);
}

/* A timer may move either way, so the old one is deleted first: see the rule in keyed.h. */
bool state_set_timer(struct state_shard *shard, struct str key, int64_t clock_us, struct error *err) {
    struct state_shard *timers = state_family(shard, FAMILY_TIMERS);
    struct state_key timer = state_key_in(timers, key, clock_us);
    struct state_entry *entry;
    bool created;
    if (!state_find(timers, key, &entry, err)) return false;
    if (entry) state_delete(timers, entry);
    return clock_us == EXPIRES_NEVER || state_upsert(timers, &timer, 1, 0, &entry, &created, err);
}
