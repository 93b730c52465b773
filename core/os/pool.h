/*
 * The worker threads that all pipelines share. Workers only compute: a thread that has to wait inside a step leaves
 * the pool for that time, and another takes its core. So a slow server or program delays only its own pipeline.
 */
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

/*
 * Put this before a call that waits on a network, a program or another thread; it lasts to the end of the block. The
 * waits of wait.h have one already. Sections may nest, and cost nothing on a thread that is not a worker.
 */
#define BLOCKING_SECTION                                                                                               \
    CLEANUP(pool_end_blocking) __attribute__((unused)) struct pool *left_pool = pool_begin_blocking()
struct pool *pool_begin_blocking(void);
void pool_end_blocking(struct pool **left);
