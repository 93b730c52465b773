/* Keeps a pipeline within its memory_limit by spilling state to the checkpoint. */
#include "engine/run/run.h"

#define BUFFER_BYTES_PER_THREAD ((size_t)8 << 20)
#define LEAST_CACHE_BYTES ((size_t)2 << 20)
#define MOST_CACHE_BYTES ((size_t)16 << 20)

static size_t state_memory(const struct plan *plan) {
    size_t bytes = 0;
    for (size_t i = 0; i < plan->stateful_count; i++) bytes += keyed_state_memory(plan->statefuls[i]->op->run->state);
    return bytes;
}

size_t cache_budget(const struct pipeline *pipeline) {
    size_t share = pipeline->plan->stateful_count ? budget_limit(pipeline->budget) / 16 : 0;
    return MIN(MAX(share, LEAST_CACHE_BYTES), MOST_CACHE_BYTES);
}

/* What is left for state beside all else that the pipeline holds, or soon will. */
static size_t state_budget(const struct run *run) {
    size_t limit = budget_limit(run->pipeline->budget), used = budget_used(run->pipeline->budget);
    size_t expected =
        MIN(limit / 4, pool_threads(run->options.pool) * BUFFER_BYTES_PER_THREAD + cache_budget(run->pipeline));
    size_t other = MAX(used - MIN(state_memory(run->plan), used), expected);
    return limit - MIN(other, limit - limit / 8);
}

bool memory_is_short(const struct run *run) {
    if (!run->plan->stateful_count) return false;
    /* What the last spill left cannot be freed, so another is worthwhile only after some growth. */
    size_t worthwhile = run->state_after_spill + budget_limit(run->pipeline->budget) / 16;
    return state_memory(run->plan) > MAX(state_budget(run), worthwhile);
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
        keyed_state_set_limit(state,
                              large_count && keyed_state_whole_memory(state) > equal ? left / large_count : equal);
    }
}

bool spill_state(struct run *run, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    share_memory(pipeline);
    /* A step that holds less than its share stays whole in memory, where it is fastest. */
    size_t share = state_budget(run) / (2 * pipeline->plan->stateful_count);
    for (size_t i = 0; i < pipeline->plan->stateful_count; i++) {
        const struct op *op = pipeline->plan->statefuls[i]->op;
        if (keyed_state_memory(op->run->state) > share && !keyed_state_spill(op->run->state, err))
            return blame(op, err);
    }
    run->state_after_spill = MIN(state_memory(pipeline->plan), budget_limit(pipeline->budget));
    return true;
}
