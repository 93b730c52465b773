/* A keyed state as a whole: its catalog, and work on all its shards at once. */
#include "core/base/memory.h"
#include "state/database.h"
#include "state/shard.h"

#define DEFAULT_LIMIT_BYTES ((size_t)128 << 20)
#define LOAD_AT_OPEN_BYTES ((size_t)32 << 20)
#define WORTH_TRIMMING_BYTES ((size_t)4 << 20)
#define TOTALS_KEY STR("totals")

/* Stored as it lies in memory. The count of runs shows when the catalog has lost a row. */
struct totals {
    int64_t runs, keys[STATE_SHARDS];
};

struct keyed_state {
    struct checkpoint *checkpoint;
    struct pool *pool;
    char *space;
    struct totals stored_totals;
    struct state_shard shards[STATE_SHARDS];
};

struct shard_job {
    struct keyed_state *state;
    bool (*work)(struct state_shard *shard, struct error *err);
    atomic_bool has_failed;
    struct error *err;
};

static void run_shard_job(void *context, size_t index) {
    struct shard_job *job = context;
    struct state_shard *shard = &job->state->shards[index];
    struct error err;
    if (atomic_load(&job->has_failed)) return;
    if (!job->work(shard, &err) && !atomic_exchange(&job->has_failed, true)) *job->err = err;
    for (size_t i = 0; i < shard->run_count; i++) sorted_run_forget_block(shard->runs[i]);
    shard_budget_directories(shard);
    shard_publish_memory(shard);
}

/* Work that stops halfway leaves runs half written or half deleted, so the transaction must not commit. */
static bool work_on_shards(struct keyed_state *state, bool (*work)(struct state_shard *, struct error *),
                           struct error *err) {
    struct shard_job job = {state, work, .err = err};
    pool_for(state->pool, STATE_SHARDS, run_shard_job, &job);
    return !job.has_failed || checkpoint_abandon(state->checkpoint, err);
}

static struct totals current_totals(const struct keyed_state *state) {
    struct totals totals = {0};
    for (size_t i = 0; i < STATE_SHARDS; i++) {
        totals.runs += (int64_t)state->shards[i].run_count;
        totals.keys[i] = state->shards[i].key_count;
    }
    return totals;
}

static bool store_totals(struct keyed_state *state, struct error *err) {
    struct totals totals = current_totals(state);
    if (state->checkpoint->access == CHECKPOINT_READ || memcmp(&totals, &state->stored_totals, sizeof totals) == 0)
        return true;
    state->stored_totals = totals;
    struct kv catalog = {state->checkpoint, state->space};
    return kv_put(catalog, TOTALS_KEY, (struct str){(const char *)&totals, sizeof totals}, err);
}

static bool read_catalog_row(void *context, struct str key, struct str value, struct error *err) {
    struct keyed_state *state = context;
    if (str_equal(key, TOTALS_KEY) && value.length == sizeof state->stored_totals) {
        memcpy(&state->stored_totals, value.data, value.length);
        return true;
    }
    if (key.length != SORTED_RUN_KEY_BYTES || (uint8_t)key.data[0] >= STATE_SHARDS)
        return database_damaged(state->checkpoint, "a record of state is of no known kind", err);
    struct state_shard *shard = &state->shards[(uint8_t)key.data[0]];
    struct sorted_run *run = sorted_run_decode(&shard->context, value, err);
    if (run) shard_push_run(shard, run);
    return run != NULL;
}

static struct keyed_state *read_catalog(struct checkpoint *checkpoint, const char *id, struct error *err) {
    struct keyed_state *state = mem_zalloc(sizeof *state);
    state->checkpoint = checkpoint;
    state->space = mem_printf("weir/keyed/%s", id);
    struct kv catalog = {checkpoint, state->space};
    for (uint8_t i = 0; i < STATE_SHARDS; i++)
        state->shards[i].context = (struct sorted_run_context){.catalog = catalog, .shard = i};
    if (kv_scan(catalog, STR(""), read_catalog_row, state, err)) return state;
    keyed_state_close(state);
    return NULL;
}

static bool start(struct keyed_state *state, struct error *err) {
    if (current_totals(state).runs != state->stored_totals.runs)
        return database_damaged(state->checkpoint, "a part of the state is missing", err);
    size_t cold_bytes = 0;
    for (size_t i = 0; i < STATE_SHARDS; i++) {
        state->shards[i].key_count = state->stored_totals.keys[i];
        cold_bytes += shard_cold_bytes(&state->shards[i]);
    }
    keyed_state_set_limit(state, DEFAULT_LIMIT_BYTES);
    if (cold_bytes == 0 || cold_bytes > LOAD_AT_OPEN_BYTES) return true;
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
    for (size_t i = 0; i < STATE_SHARDS; i++) shard_free(&state->shards[i]);
    mem_free(state->space);
    mem_free(state);
}

bool keyed_state_drop(struct checkpoint *checkpoint, const char *id, struct error *err) {
    struct keyed_state *state = read_catalog(checkpoint, id, err);
    if (!state) return false;
    bool dropped = true;
    for (size_t i = 0; i < STATE_SHARDS; i++)
        for (size_t run = 0; dropped && run < state->shards[i].run_count; run++)
            dropped = sorted_run_delete(state->shards[i].runs[run], err);
    dropped = dropped && kv_clear((struct kv){checkpoint, state->space}, err);
    keyed_state_close(state);
    return dropped;
}

void keyed_state_set_limit(struct keyed_state *state, size_t bytes) {
    for (size_t i = 0; i < STATE_SHARDS; i++) {
        state->shards[i].memory_limit = bytes / STATE_SHARDS;
        shard_budget_directories(&state->shards[i]);
        shard_publish_memory(&state->shards[i]);
    }
}

struct state_shard *keyed_state_shard(struct keyed_state *state, unsigned index) {
    return &state->shards[index];
}

/* Each shard begins at its first state_scan_next, so that the work is done in parallel. */
void keyed_state_scan(struct keyed_state *state, enum scan_kind kind, int64_t bound_us) {
    for (size_t i = 0; i < STATE_SHARDS; i++) {
        shard_end_scan(&state->shards[i]);
        state->shards[i].scan = (struct shard_scan){.phase = SCAN_REQUESTED, .kind = kind, .bound_us = bound_us};
    }
}

bool keyed_state_save(struct keyed_state *state, int64_t bound_us, struct error *err) {
    for (size_t i = 0; i < STATE_SHARDS; i++) state->shards[i].save_bound_us = bound_us;
    return work_on_shards(state, shard_save, err) && store_totals(state, err);
}

bool keyed_state_spill(struct keyed_state *state, struct error *err) {
    size_t before = keyed_state_memory(state);
    if (!work_on_shards(state, shard_spill, err)) return false;
    if (keyed_state_memory(state) + WORTH_TRIMMING_BYTES < before) mem_trim();
    return store_totals(state, err);
}

size_t keyed_state_memory(const struct keyed_state *state) {
    size_t bytes = 0;
    for (size_t i = 0; i < STATE_SHARDS; i++)
        bytes += atomic_load_explicit(&state->shards[i].memory, memory_order_relaxed);
    return bytes;
}

size_t keyed_state_whole_memory(const struct keyed_state *state) {
    size_t bytes = keyed_state_memory(state);
    for (size_t i = 0; i < STATE_SHARDS; i++) bytes += shard_cold_bytes(&state->shards[i]);
    return bytes;
}

struct state_size keyed_state_size(const struct keyed_state *state) {
    struct state_size size = {0};
    for (size_t i = 0; i < STATE_SHARDS; i++) {
        const struct state_shard *shard = &state->shards[i];
        size.keys += shard->key_count;
        for (size_t run = 0; run < shard->run_count; run++) size.stored_bytes += shard->runs[run]->stored_bytes;
    }
    return size;
}
