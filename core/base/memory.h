/*
 * The allocator beneath everything else. It charges each block to the thread's budget (budget.h), so its blocks and
 * libc's cannot be freed by each other's calls. It aborts when the system has nothing left, so callers never check.
 */
#pragma once

#include "core/base/base.h"

__attribute__((returns_nonnull)) void *mem_alloc(size_t size);
__attribute__((returns_nonnull)) void *mem_zalloc(size_t size);
__attribute__((returns_nonnull)) void *mem_resize(void *block, size_t size);
__attribute__((returns_nonnull)) char *mem_strdup(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *mem_printf(const char *format, ...);
void mem_free(void *block);
size_t mem_size(const void *block);

/* For a library call that can fail only for lack of memory: `mem_or_abort(ZSTD_createCCtx())`. */
__attribute__((returns_nonnull)) void *mem_or_abort(void *block);
_Noreturn void mem_exhausted(void);

/* The lower of RLIMIT_AS and RLIMIT_DATA. They count what is only reserved too, such as the whole of each stack. */
struct address_limit {
    uint64_t bytes;   /* UINT64_MAX for none. */
    const char *name; /* Static text: how users set it. */
};
struct address_limit mem_address_limit(void);

/* Bounds the freed memory that the allocator keeps for each thread. Call it before the first thread starts. */
void mem_setup(void);
/* Hands freed pages back to the system. For the moment when a pipeline goes idle, or a large job ends. */
void mem_trim(void);

/*
 * A cache of large blocks, since fresh memory costs a page fault for each page. mem_cache_put gives a block to the
 * cache. mem_cache_take returns the newest one with its size, or NULL when there is none. mem_trim empties the cache.
 */
void mem_cache_put(void *block, size_t size);
void *mem_cache_take(size_t *size);

/* AUTO_FREE char *path = mem_printf(...); */
static inline void mem_free_indirect(void *address_of_pointer) { mem_free(*(void **)address_of_pointer); }
#define AUTO_FREE CLEANUP(mem_free_indirect)
