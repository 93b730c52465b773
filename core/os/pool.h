/* The worker threads that all pipelines share. */
#pragma once

#include "core/base/base.h"

struct pool;

/* `threads` counts the caller of pool_run, so a pool of 1 starts none. */
struct pool *pool_new(unsigned threads);
void pool_free(struct pool *pool);
unsigned pool_threads(const struct pool *pool);

/*
 * Calls `step` over and over, from the caller and from every free worker, until a call returns false; returns once
 * all calls have. Workers take turns among the jobs of different callers, one step at a time.
 */
void pool_run(struct pool *pool, bool (*step)(void *context), void *context);

/* Calls `task` once for each index below `count`, in parallel. A NULL pool runs them on the caller. */
void pool_for(struct pool *pool, size_t count, void (*task)(void *context, size_t index), void *context);
