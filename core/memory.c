#include "core/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *or_abort(void *block) {
    if (block) return block;
    (void)fputs("weir: the system is out of memory; lower memory_limit, or give the service more\n", stderr);
    abort();
}

void *mem_alloc(size_t size) { return or_abort(malloc(MAX(size, 1))); }
void *mem_zalloc(size_t size) { return or_abort(calloc(1, MAX(size, 1))); }
void *mem_resize(void *block, size_t size) { return or_abort(realloc(block, MAX(size, 1))); }
char *mem_strdup(const char *text) { return or_abort(strdup(text)); }
void mem_free(void *block) { free(block); }

char *mem_printf(const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return or_abort(length < 0 ? NULL : text);
}

void mem_trim(void) {
#ifdef __GLIBC__
    (void)malloc_trim(0);
#endif
}
