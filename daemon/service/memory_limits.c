#include "daemon/service/memory_limits.h"

#include "core/base/memory.h"
#include "daemon/service/cgroup.h"
#include "engine/plan/plan.h"

#include <unistd.h>

#define MIB (UINT64_C(1) << 20)
/* What no budget counts: the program and its libraries, and each pipeline's threads, plan and connections. */
#define PROCESS_BYTES (47 * MIB)
#define PIPELINE_BYTES MIB
/* Beyond any machine, and so low that no sum of limits overflows. */
#define MOST_COUNTED_BYTES (UINT64_C(1) << 48)

static void lower_to(struct usable_memory *usable, uint64_t bytes, const char *bound) {
    if (bytes < usable->bytes) *usable = (struct usable_memory){bytes, bound};
}

struct usable_memory usable_memory(void) {
    struct usable_memory usable = {(uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE), "the machine"};
    lower_to(&usable, cgroup_own_limit("memory", cgroup_memory), "its cgroup");
    /*
     * The other half is for what is only reserved. The allocator's heaps and the workers' stacks take an eighth each.
     * The stacks of a pipeline's own three threads are half of the least that it is counted with here.
     */
    struct address_limit limit = mem_address_limit();
    if (limit.bytes / 2 < usable.bytes) usable = (struct usable_memory){limit.bytes / 2, limit.name, .is_half = true};
    return usable;
}

/* A pipeline is resident with up to 1.5 times its limit. */
static uint64_t resident_for(uint64_t limit) { return MIN(limit, MOST_COUNTED_BYTES) * 3 / 2; }

uint64_t memory_limits_fit(const struct pipeline *const *pipelines, size_t count, uint64_t usable_bytes) {
    uint64_t needed = PROCESS_BYTES + count * PIPELINE_BYTES, sharers = 0;
    for (size_t i = 0; i < count; i++) {
        const struct settings *settings = &pipelines[i]->settings;
        sharers += !settings->has_memory_limit;
        if (settings->has_memory_limit) needed += resident_for((uint64_t)settings->memory_limit);
    }
    if (!sharers) return needed;
    /* A limit below the least would not shrink a busy pipeline's buffers, and an idle one holds next to nothing. */
    uint64_t share = (usable_bytes - MIN(needed, usable_bytes)) / 3 * 2 / sharers / MIB * MIB;
    share = MAX(share, LEAST_WORKING_BYTES);
    for (size_t i = 0; i < count; i++) {
        const struct settings *settings = &pipelines[i]->settings;
        if (settings->has_memory_limit) continue;
        uint64_t limit = MIN(share, (uint64_t)settings->memory_limit);
        budget_set_limit(pipeline_budget(pipelines[i]), limit);
        needed += resident_for(limit);
    }
    return needed;
}

void memory_limit_fit_alone(const struct pipeline *pipeline) { memory_limits_fit(&pipeline, 1, usable_memory().bytes); }
