#include "core/base/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_SPARE_BYTES ((size_t)80 << 20)
/* Enough that a batch seldom has to fault its pages in again. */
#define KEPT_BYTES (2 << 20)
#define OWN_MAPPING_BYTES (4 << 20)

/*
 * Left alone, glibc raises both as large blocks are freed, until each arena may keep 64 MiB that malloc_trim does not
 * reach. Threads that come and go take the arenas in turn, so a daemon would grow for hours.
 */
void mem_setup(void) {
#ifdef __GLIBC__
    (void)mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
    (void)mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
#endif
}

void mem_exhausted(void) {
    (void)fputs("weir: the system is out of memory; lower memory_limit, or give the service more\n", stderr);
    abort();
}

void *mem_or_abort(void *block) {
    if (!block) mem_exhausted();
    return block;
}

void *mem_alloc(size_t size) { return mem_or_abort(malloc(MAX(size, 1))); }
void *mem_zalloc(size_t size) { return mem_or_abort(calloc(1, MAX(size, 1))); }
void *mem_resize(void *block, size_t size) { return mem_or_abort(realloc(block, MAX(size, 1))); }
char *mem_strdup(const char *text) { return mem_or_abort(strdup(text)); }
void mem_free(void *block) { free(block); }

char *mem_printf(const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return mem_or_abort(length < 0 ? NULL : text);
}

static struct {
    pthread_mutex_t lock;
    struct spare {
        struct spare *older;
        size_t size;
    } * newest;
    size_t bytes;
} spares = {PTHREAD_MUTEX_INITIALIZER};

void mem_cache_put(void *block, size_t size) {
    pthread_mutex_lock(&spares.lock);
    if (size >= sizeof(struct spare) && spares.bytes + size <= MOST_SPARE_BYTES) {
        struct spare *spare = block;
        *spare = (struct spare){spares.newest, size};
        spares.newest = spare;
        spares.bytes += size;
        block = NULL;
    }
    pthread_mutex_unlock(&spares.lock);
    free(block);
}

void *mem_cache_take(size_t *size) {
    pthread_mutex_lock(&spares.lock);
    struct spare *spare = spares.newest;
    *size = spare ? spare->size : 0;
    if (spare) spares.newest = spare->older;
    spares.bytes -= *size;
    pthread_mutex_unlock(&spares.lock);
    return spare;
}

void mem_trim(void) {
    size_t size;
    for (void *block; (block = mem_cache_take(&size));) free(block);
#ifdef __GLIBC__
    (void)malloc_trim(0);
#endif
}
