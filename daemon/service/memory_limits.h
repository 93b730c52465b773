/* Gives the pipelines that state no memory_limit one that fits the machine. docs/memory.md has the rule. */
#pragma once

#include "engine/pipeline.h"

/* What this process may take, and what sets that bound. */
struct usable_memory {
    uint64_t bytes;
    const char *bound; /* Static text: "the machine", "its cgroup". */
    bool is_half;      /* Of what `bound` allows. */
};
struct usable_memory usable_memory(void);

/*
 * Sets the limits of `pipelines`, which are all that one process runs; some may be running. Returns the memory that
 * the process may then need, which is more than `usable_bytes` if even the least limits do not fit.
 */
uint64_t memory_limits_fit(const struct pipeline *const *pipelines, size_t count, uint64_t usable_bytes);
/* The same for a pipeline that runs alone. */
void memory_limit_fit_alone(const struct pipeline *pipeline);
