/* Memory with one lifetime, released whole. One thread uses an arena at a time. */
#pragma once

#include "core/base/base.h"

#include <stdarg.h>

/* Every allocation is followed by at least this many readable bytes, so SIMD loads may run past its end. */
#define ARENA_SLACK 64

struct arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena);
/* Releases every allocation and keeps the memory for reuse. */
void arena_reset(struct arena *arena);
/* Bytes handed out since the last reset. */
size_t arena_used(const struct arena *arena);
/* Releases what was allocated after arena_used returned `used`. */
void arena_rewind(struct arena *arena, size_t used);

/* Calls `release(object)` when the arena is freed, newest first. Not for an arena that is reset or rewound. */
void arena_on_free(struct arena *arena, void (*release)(void *object), void *object);

/* Calls `watch` before the arena takes more memory, and with negative `bytes` when it gives some back. */
void arena_watch(struct arena *arena, void (*watch)(void *context, ptrdiff_t bytes), void *context);

/*
 * An allocation that would take arena_used past `ceiling` calls `escape` instead, which must not return. NULL for
 * `escape` removes the ceiling.
 */
void arena_set_ceiling(struct arena *arena, size_t ceiling, void (*escape)(void *context), void *context);

/* Aligned to 16 bytes. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_zalloc(struct arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);
char *arena_vprintf(struct arena *arena, const char *format, va_list args);
/* Inside a function like printf: its own arguments as text. `format` is its last named parameter. */
#define ARENA_FORMAT(arena, format)                                                                                    \
    __extension__({                                                                                                    \
        va_list arguments_;                                                                                            \
        va_start(arguments_, format);                                                                                  \
        char *text_ = arena_vprintf(arena, format, arguments_);                                                        \
        va_end(arguments_);                                                                                            \
        text_;                                                                                                         \
    })

/* Zeroed. */
#define ARENA_NEW(arena, type) ((type *)arena_zalloc(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zalloc(arena, sizeof(type) * (count)))

/* Appends to an array that only this macro has grown; NULL with a count of 0 is empty. It may move `items`. */
#define ARENA_PUSH(arena, items, count, ...)                                                                           \
    ((items) = arena_grow(arena, items, count, sizeof(__typeof__(*(items)))), (items)[count] = (__VA_ARGS__),          \
     (void)(count)++)
__attribute__((returns_nonnull)) void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size);

static inline void arena_free_indirect(struct arena **arena) { arena_free(*arena); }
#define AUTO_ARENA CLEANUP(arena_free_indirect)
