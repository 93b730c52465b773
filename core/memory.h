/* The allocator beneath everything else. It aborts when the system has nothing left, so callers never check. */
#pragma once

#include "core/base.h"

__attribute__((returns_nonnull)) void *mem_alloc(size_t size);
__attribute__((returns_nonnull)) void *mem_zalloc(size_t size);
__attribute__((returns_nonnull)) void *mem_resize(void *block, size_t size);
__attribute__((returns_nonnull)) char *mem_strdup(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *mem_printf(const char *format, ...);
void mem_free(void *block);

/* Hands freed pages back to the system. For the moment when a pipeline goes idle. */
void mem_trim(void);

/* AUTO_FREE char *path = mem_printf(...); */
static inline void mem_free_indirect(void *address_of_pointer) { mem_free(*(void **)address_of_pointer); }
#define AUTO_FREE CLEANUP(mem_free_indirect)
