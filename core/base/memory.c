#include "core/base/memory.h"

#include "core/base/budget.h"

#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define MOST_SPARE_BYTES ((size_t)80 << 20)
/* Enough that a batch seldom has to fault its pages in again. */
#define KEPT_BYTES (2 << 20)
#define MOST_ARENAS 4
#define OWN_MAPPING_BYTES (4 << 20)

/*
 * Left alone, glibc raises both as large blocks are freed, until each arena may keep 64 MiB that malloc_trim does not
 * reach. Threads that come and go take the arenas in turn, so a daemon would grow for hours.
 */
void mem_setup(void) {
#ifdef __GLIBC__
    (void)mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
    (void)mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
    /*
     * What is freed in one arena is of no use to the threads of another, so there are few. Each but the first also
     * reserves 64 MiB of address space; under a limit on that, they get an eighth of it.
     */
    struct rlimit space = {RLIM_INFINITY};
    (void)getrlimit(RLIMIT_AS, &space);
    (void)mallopt(M_ARENA_MAX, (int)MIN(1 + (space.rlim_cur >> 26) / 8, MOST_ARENAS));
#endif
}

struct address_limit mem_address_limit(void) {
    struct rlimit space = {RLIM_INFINITY}, data = {RLIM_INFINITY};
    (void)getrlimit(RLIMIT_AS, &space);
    (void)getrlimit(RLIMIT_DATA, &data);
    if (data.rlim_cur < space.rlim_cur) return (struct address_limit){data.rlim_cur, "LimitDATA= or ulimit -d"};
    return (struct address_limit){space.rlim_cur == RLIM_INFINITY ? UINT64_MAX : space.rlim_cur,
                                  "LimitAS= or ulimit -v"};
}

void mem_exhausted(void) {
    static const char advice[] = "lower memory_limit or --threads, or run fewer pipelines. The next start goes on from "
                                 "the last committed batch";
    struct address_limit limit = mem_address_limit();
    if (limit.bytes == UINT64_MAX)
        (void)fprintf(stderr, "weir: the system is out of memory; give it more, %s\n", advice);
    else
        (void)fprintf(stderr, "weir: out of memory under a limit of %" PRIu64 " MiB (%s); raise that limit, %s\n",
                      limit.bytes >> 20, limit.name, advice);
    abort();
}

void *mem_or_abort(void *block) {
    if (!block) mem_exhausted();
    return block;
}

/* It precedes each block, so that whichever thread frees the block credits the budget that paid for it. */
struct block_header {
    _Alignas(16) struct budget *budget;
    size_t bytes; /* With this header. */
};

static size_t with_header(size_t size) {
    if (size > PTRDIFF_MAX - sizeof(struct block_header)) mem_exhausted();
    return size + sizeof(struct block_header);
}

static void *charge(struct block_header *header, size_t bytes) {
    *header = (struct block_header){budget_current(), bytes};
    budget_charge(header->budget, (ptrdiff_t)bytes);
    return header + 1;
}

static struct block_header *credit(void *block) {
    if (!block) return NULL;
    struct block_header *header = (struct block_header *)block - 1;
    budget_charge(header->budget, -(ptrdiff_t)header->bytes);
    return header;
}

void *mem_alloc(size_t size) { return charge(mem_or_abort(malloc(with_header(size))), with_header(size)); }
void *mem_zalloc(size_t size) { return charge(mem_or_abort(calloc(1, with_header(size))), with_header(size)); }

void *mem_resize(void *block, size_t size) {
    return charge(mem_or_abort(realloc(credit(block), with_header(size))), with_header(size));
}

void mem_free(void *block) { free(credit(block)); }

size_t mem_size(const void *block) {
    return ((const struct block_header *)block - 1)->bytes - sizeof(struct block_header);
}

char *mem_strdup(const char *text) { return memcpy(mem_alloc(strlen(text) + 1), text, strlen(text) + 1); }

char *mem_printf(const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    char *copy = mem_strdup(mem_or_abort(length < 0 ? NULL : text));
    free(text);
    return copy;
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
    if (size >= sizeof(struct spare) && spares.bytes + size <= budget_share(8, MOST_SPARE_BYTES)) {
        struct spare *spare = block;
        *spare = (struct spare){spares.newest, size};
        spares.newest = spare;
        spares.bytes += size;
        block = NULL;
    }
    pthread_mutex_unlock(&spares.lock);
    mem_free(block);
}

void *mem_cache_take(size_t *size) {
    pthread_mutex_lock(&spares.lock);
    struct spare *spare = spares.newest;
    *size = spare ? spare->size : 0;
    if (spare) spares.newest = spare->older;
    spares.bytes -= *size;
    pthread_mutex_unlock(&spares.lock);
    if (!spare) return NULL;
    struct block_header *header = credit(spare);
    return charge(header, header->bytes);
}

void mem_trim(void) {
    size_t size;
    for (void *block; (block = mem_cache_take(&size));) mem_free(block);
#ifdef __GLIBC__
    (void)malloc_trim(0);
#endif
}
