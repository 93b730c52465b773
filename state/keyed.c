/* A keyed state as a whole: its catalog, and work on all its shards at once. */
#include "core/base/memory.h"
#include "state/database.h"
#include "state/shard.h"

#define DEFAULT_LIMIT_BYTES ((size_t)128 << 20)
#define LOAD_AT_OPEN_BYTES ((size_t)32 << 20)
#define TOTALS_KEY STR("totals")
#define SHARDS_KEY "shards"
#define NEW_STATE_SHARDS 16
#define FORMAT_1_SHARDS 16

/*
 * The row `totals` is 64-bit numbers: the count of runs, which shows when the catalog has lost a row; the count of keys
 * of each shard, family by family; and each shard's last id. Those that it lacks at the end are 0.
 */
struct totals {
    int64_t runs, numbers[(STATE_FAMILIES + 1) * MOST_STATE_SHARDS];
};

struct keyed_state {
    struct kv catalog;
    struct pool *pool;
    struct totals stored_totals;
    bool has_stored_shard_count;
    struct state_limits limits;
    unsigned shard_count;
    struct state_shard *shards; /* The families of a shard lie side by side. */
};

#define FOR_EACH_FAMILY_OF_SHARD(shard, state)                                                                         \
    for (struct state_shard * (shard) = (state)->shards;                                                               \
         (shard) < (state)->shards + (size_t)(state)->shard_count * STATE_FAMILIES; (shard)++)

unsigned keyed_state_shard_count(const struct keyed_state *state) { return state->shard_count; }

struct state_shard *keyed_state_shard(struct keyed_state *state, unsigned index) {
    return &state->shards[(size_t)index * STATE_FAMILIES];
}

struct shard_job {
    struct keyed_state *state;
    bool (*work)(struct state_shard *shard, struct error *err);
    atomic_size_t next; /* Among the families of all shards. */
    atomic_bool has_failed;
    struct error *err;
};

static void take_shards(void *context, size_t unused) {
    (void)unused;
    struct shard_job *job = context;
    struct error err;
    for (size_t index; (index = job->next++) < (size_t)job->state->shard_count * STATE_FAMILIES && !job->has_failed;) {
        struct state_shard *shard = &job->state->shards[index];
        if (!shard_is_empty(shard) && !shard_work_on(shard, job->work, &err) &&
            !atomic_exchange(&job->has_failed, true))
            *job->err = err;
    }
}

/* A merge holds a segment, and both it and a scan hold a block of each run. */
size_t keyed_state_shards_at_once(const struct keyed_state *state) {
    enum { SEGMENT_WORK_BYTES = 256 << 10, ENTRIES_HELD = 16 };
    size_t entry_bytes = 0;
    FOR_EACH_FAMILY_OF_SHARD (shard, state) entry_bytes = MAX(entry_bytes, shard_mean_entry_bytes(shard));
    return MAX(budget_share(4, SIZE_MAX) / (SEGMENT_WORK_BYTES + ENTRIES_HELD * entry_bytes), 1);
}

static bool work_on_shards(struct keyed_state *state, bool (*work)(struct state_shard *, struct error *),
                           struct error *err) {
    struct shard_job job = {state, work, .err = err};
    pool_for(state->pool, MIN(keyed_state_shards_at_once(state), pool_threads(state->pool)), take_shards, &job);
    return !job.has_failed;
}

static size_t place_in_totals(const struct keyed_state *state, unsigned list, const struct state_shard *shard) {
    return (size_t)list * state->shard_count + shard->context.shard;
}

static struct totals current_totals(const struct keyed_state *state) {
    struct totals totals = {0};
    FOR_EACH_FAMILY_OF_SHARD (shard, state) {
        totals.runs += (int64_t)shard->run_count;
        totals.numbers[place_in_totals(state, shard->context.family, shard)] = shard->key_count;
        if (shard->context.family == FAMILY_KEYS)
            totals.numbers[place_in_totals(state, STATE_FAMILIES, shard)] = shard->last_id;
    }
    return totals;
}

static bool store_totals(struct keyed_state *state, struct error *err) {
    struct totals totals = current_totals(state);
    if (memcmp(&totals, &state->stored_totals, sizeof totals) == 0) return true;
    state->stored_totals = totals;
    if (!state->has_stored_shard_count && !kv_put_i64(state->catalog, SHARDS_KEY, state->shard_count, err))
        return false;
    state->has_stored_shard_count = true;
    size_t bytes = (1 + (size_t)(STATE_FAMILIES + 1) * state->shard_count) * sizeof(int64_t);
    return kv_put(state->catalog, TOTALS_KEY, (struct str){(const char *)&totals, bytes}, err);
}

static bool read_catalog_row(void *context, struct str key, struct str value, struct error *err) {
    struct keyed_state *state = context;
    if (str_equal(key, STR(SHARDS_KEY))) return true;
    if (str_equal(key, TOTALS_KEY) && value.length <= sizeof state->stored_totals) {
        memcpy(&state->stored_totals, value.data, value.length);
        return true;
    }
    unsigned owner = key.length == SORTED_RUN_KEY_BYTES ? (uint8_t)key.data[0] : UINT8_MAX + 1;
    if (owner > UINT8_MAX || owner % MOST_STATE_SHARDS >= state->shard_count)
        return database_damaged(state->catalog.checkpoint, "a record of state is of no known kind", err);
    struct state_shard *shard = keyed_state_shard(state, owner % MOST_STATE_SHARDS) + owner / MOST_STATE_SHARDS;
    struct sorted_run *run = sorted_run_decode(&shard->context, value, err);
    if (run) shard_push_run(shard, run);
    return run != NULL;
}

static bool make_shards(struct keyed_state *state, struct error *err) {
    int64_t count = 0;
    bool has_totals;
    if (!kv_get_i64(state->catalog, SHARDS_KEY, &count, err) ||
        !kv_get(state->catalog, TOTALS_KEY, NULL, &has_totals, err))
        return false;
    state->has_stored_shard_count = count != 0;
    if (!count) count = has_totals ? FORMAT_1_SHARDS : NEW_STATE_SHARDS;
    if (count < 2 || count > MOST_STATE_SHARDS || (count & (count - 1)))
        return database_damaged(state->catalog.checkpoint, "a step's count of shards is impossible", err);
    state->shard_count = (unsigned)count;
    state->shards = mem_zalloc((size_t)count * STATE_FAMILIES * sizeof *state->shards);
    for (unsigned i = 0; i < count * STATE_FAMILIES; i++) {
        state->shards[i].context = (struct sorted_run_context){
            state->catalog, i / STATE_FAMILIES, (unsigned)__builtin_ctz(state->shard_count), i % STATE_FAMILIES};
        state->shards[i].limits = &state->limits;
    }
    return true;
}

static struct keyed_state *read_catalog(struct checkpoint *checkpoint, const char *id, struct error *err) {
    struct keyed_state *state = mem_zalloc(sizeof *state);
    state->catalog = (struct kv){checkpoint, mem_printf("weir/keyed/%s", id)};
    if (make_shards(state, err) && kv_scan(state->catalog, STR(""), read_catalog_row, state, err)) return state;
    keyed_state_close(state);
    return NULL;
}

static bool start(struct keyed_state *state, struct error *err) {
    if (current_totals(state).runs != state->stored_totals.runs)
        return database_damaged(state->catalog.checkpoint, "a part of the state is missing", err);
    size_t cold_bytes = 0;
    FOR_EACH_FAMILY_OF_SHARD (shard, state) {
        shard->key_count = state->stored_totals.numbers[place_in_totals(state, shard->context.family, shard)];
        shard->last_id = state->stored_totals.numbers[place_in_totals(state, STATE_FAMILIES, shard)];
        cold_bytes += shard_cold_bytes(shard);
    }
    keyed_state_set_limit(state, DEFAULT_LIMIT_BYTES, DEFAULT_LIMIT_BYTES / 2);
    if (cold_bytes == 0 || cold_bytes > budget_share(8, LOAD_AT_OPEN_BYTES) || budget_is_short()) return true;
    return work_on_shards(state, shard_load, err);
}

struct keyed_state *keyed_state_open(struct checkpoint *checkpoint, const char *id, struct pool *pool,
                                     struct error *err) {
    struct keyed_state *state = read_catalog(checkpoint, id, err);
    if (!state) return NULL;
    state->pool = pool;
    if (start(state, err)) return state;
    keyed_state_close(state);
    return NULL;
}

void keyed_state_close(struct keyed_state *state) {
    if (!state) return;
    FOR_EACH_FAMILY_OF_SHARD (shard, state) shard_free(shard);
    mem_free(state->shards);
    mem_free((void *)state->catalog.space);
    mem_free(state);
}

bool keyed_state_drop(struct checkpoint *checkpoint, const char *id, struct error *err) {
    struct keyed_state *state = read_catalog(checkpoint, id, err);
    if (!state) return false;
    bool dropped = true;
    FOR_EACH_FAMILY_OF_SHARD (shard, state)
        for (size_t run = 0; dropped && run < shard->run_count; run++)
            dropped = sorted_run_delete(shard->runs[run], err);
    dropped = dropped && kv_clear(state->catalog, err);
    keyed_state_close(state);
    return dropped;
}

void keyed_state_set_limit(struct keyed_state *state, size_t bytes, size_t filter_bytes) {
    state->limits.bytes = bytes;
    state->limits.filter_bytes = filter_bytes;
    FOR_EACH_FAMILY_OF_SHARD (shard, state) {
        shard_budget_directories(shard);
        shard_publish_memory(shard);
    }
}

/* Each shard begins at its first state_scan_next, so that the work is done in parallel. */
void keyed_state_scan(struct keyed_state *state, enum state_family family, enum scan_kind kind, int64_t bound_us) {
    for (unsigned i = 0; i < state->shard_count; i++) {
        struct state_shard *shard = keyed_state_shard(state, i) + family;
        shard_end_scan(shard);
        if (!shard_is_empty(shard))
            shard->scan = (struct shard_scan){.phase = SCAN_REQUESTED, .kind = kind, .bound_us = bound_us};
    }
}

bool keyed_state_save(struct keyed_state *state, int64_t bound_us, int64_t clock_us, struct error *err) {
    FOR_EACH_FAMILY_OF_SHARD (shard, state)
        shard->save_bound_us = shard->context.family == FAMILY_TIMERS ? clock_us : bound_us;
    return work_on_shards(state, shard_save, err) && store_totals(state, err);
}

bool keyed_state_spill(struct keyed_state *state, struct error *err) {
    size_t before = keyed_state_memory(state);
    if (!work_on_shards(state, shard_spill, err)) return false;
    if (keyed_state_memory(state) + WORTH_TRIMMING_BYTES < before) mem_trim();
    return true;
}

static int64_t next_expiry_us(const struct keyed_state *state, bool of_timers) {
    int64_t next_us = EXPIRES_NEVER;
    FOR_EACH_FAMILY_OF_SHARD (shard, state)
        if ((shard->context.family == FAMILY_TIMERS) == of_timers) next_us = MIN(next_us, shard_next_expiry_us(shard));
    return next_us;
}

int64_t keyed_state_next_timer_us(const struct keyed_state *state) { return next_expiry_us(state, true); }
int64_t keyed_state_next_expiry_us(const struct keyed_state *state) { return next_expiry_us(state, false); }

size_t keyed_state_memory(const struct keyed_state *state) {
    size_t bytes = 0;
    FOR_EACH_FAMILY_OF_SHARD (shard, state) bytes += atomic_load_explicit(&shard->memory, memory_order_relaxed);
    return bytes;
}

size_t keyed_state_spillable(const struct keyed_state *state) {
    size_t bytes = 0;
    FOR_EACH_FAMILY_OF_SHARD (shard, state) bytes += atomic_load_explicit(&shard->table_memory, memory_order_relaxed);
    return bytes;
}

size_t keyed_state_whole_memory(const struct keyed_state *state) {
    size_t bytes = keyed_state_memory(state);
    FOR_EACH_FAMILY_OF_SHARD (shard, state) bytes += shard_cold_bytes(shard);
    return bytes;
}

struct state_size keyed_state_size(const struct keyed_state *state) {
    struct state_size size = {0};
    FOR_EACH_FAMILY_OF_SHARD (shard, state) {
        if (shard->context.family == FAMILY_KEYS) size.keys += shard->key_count;
        for (size_t run = 0; run < shard->run_count; run++) size.stored_bytes += shard->runs[run]->stored_bytes;
    }
    return size;
}
