/* Keeps a pipeline within its memory_limit by spilling state to the checkpoint. */
#include "engine/run/run.h"

#define BUFFER_BYTES_PER_THREAD ((size_t)8 << 20)
/* Without filters, each new key would cost a read of every sorted run. */
#define LEAST_FILTER_BYTES ((size_t)8 << 20)
#define LEAST_CACHE_BYTES ((size_t)2 << 20)
#define MOST_CACHE_BYTES ((size_t)16 << 20)

static size_t spillable_memory(const struct plan *plan) {
    size_t bytes = 0;
    for (size_t i = 0; i < plan->stateful_count; i++)
        bytes += keyed_state_spillable(plan->statefuls[i]->op->run->state);
    return bytes;
}

size_t cache_budget(const struct pipeline *pipeline) {
    size_t share = pipeline->plan->stateful_count ? budget_limit(pipeline->budget) / 16 : 0;
    return MIN(MAX(share, LEAST_CACHE_BYTES), MOST_CACHE_BYTES);
}

/*
 * What is left for entries beside all else that the pipeline holds, or soon will. It is never under a quarter, since
 * many small spills would cost much and free little.
 */
static size_t room_for_entries(const struct run *run, size_t spillable) {
    size_t limit = budget_limit(run->pipeline->budget), used = budget_used(run->pipeline->budget);
    size_t expected =
        MIN(limit / 4, pool_threads(run->options.pool) * BUFFER_BYTES_PER_THREAD + cache_budget(run->pipeline));
    size_t other = MAX(used - MIN(spillable, used), expected);
    return limit - MIN(other, limit - limit / 4);
}

bool memory_is_short(const struct run *run) {
    size_t spillable = spillable_memory(run->plan);
    /* What the last spill left cannot be freed, so another is worthwhile only after some growth. */
    size_t worthwhile = run->state_after_spill + budget_limit(run->pipeline->budget) / 16;
    return spillable > MAX(room_for_entries(run, spillable), worthwhile);
}

/*
 * Each step gets an equal share. What the small steps leave of theirs goes to the large ones, for their Bloom filters.
 */
void share_memory(const struct pipeline *pipeline) {
    size_t count = pipeline->plan->stateful_count, left = budget_limit(pipeline->budget), large_count = 0;
    if (!count) return;
    size_t equal = left / count;
    for (size_t i = 0; i < count; i++) {
        size_t whole = keyed_state_whole_memory(pipeline->plan->statefuls[i]->op->run->state);
        large_count += whole > equal;
        left -= whole > equal ? 0 : whole;
    }
    for (size_t i = 0; i < count; i++) {
        struct keyed_state *state = pipeline->plan->statefuls[i]->op->run->state;
        size_t share = large_count && keyed_state_whole_memory(state) > equal ? left / large_count : equal;
        keyed_state_set_limit(state, share, MAX(share / 8 * 5, LEAST_FILTER_BYTES / count));
    }
}

bool spill_state(struct run *run, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    share_memory(pipeline);
    /* A step that holds less than its share stays whole in memory, where it is fastest. */
    size_t share = room_for_entries(run, spillable_memory(pipeline->plan)) / (2 * pipeline->plan->stateful_count);
    for (size_t i = 0; i < pipeline->plan->stateful_count; i++) {
        const struct op *op = pipeline->plan->statefuls[i]->op;
        if (keyed_state_spillable(op->run->state) > share && !keyed_state_spill(op->run->state, err))
            return blame(op, err);
    }
    run->state_after_spill = MIN(spillable_memory(pipeline->plan), budget_limit(pipeline->budget));
    return true;
}
