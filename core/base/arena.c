#include "core/base/arena.h"

#include "core/base/budget.h"
#include "core/base/memory.h"
#include "core/base/str.h"

#include <stdio.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

#define FIRST_CHUNK_BYTES ((size_t)4 << 10)
#define LARGEST_STEP_BYTES ((size_t)1 << 20)
#define MOST_KEPT_BYTES ((size_t)8 << 20)

struct chunk {
    struct chunk *older;
    size_t base; /* What arena_used was when this chunk began. */
    size_t capacity;
    _Alignas(16) char bytes[];
};

struct release {
    struct release *older;
    void (*function)(void *object);
    void *object;
};

struct arena {
    struct chunk *chunk;
    size_t offset; /* In the newest chunk. */
    size_t peak;   /* The most that was in use since the last reset. */
    struct release *releases;
    void (*watch)(void *context, ptrdiff_t bytes);
    void *watch_context;
    size_t ceiling;
    void (*escape)(void *context);
    void *escape_context;
};

static void add_chunk(struct arena *arena, size_t capacity) {
    if (arena->watch) arena->watch(arena->watch_context, (ptrdiff_t)capacity);
    struct chunk *chunk = mem_alloc(sizeof(*chunk) + capacity + ARENA_SLACK);
    chunk->older = arena->chunk;
    chunk->base = arena_used(arena);
    chunk->capacity = capacity;
    ASAN_POISON_MEMORY_REGION(chunk->bytes, capacity + ARENA_SLACK);
    arena->chunk = chunk;
    arena->offset = 0;
}

static void drop_chunk(struct arena *arena) {
    struct chunk *chunk = arena->chunk;
    arena->chunk = chunk->older;
    if (arena->watch) arena->watch(arena->watch_context, -(ptrdiff_t)chunk->capacity);
    mem_free(chunk);
}

struct arena *arena_new(void) {
    return mem_zalloc(sizeof(struct arena));
}

void arena_free(struct arena *arena) {
    if (!arena) return;
    for (struct release *release = arena->releases; release; release = release->older)
        release->function(release->object);
    while (arena->chunk) drop_chunk(arena);
    mem_free(arena);
}

void arena_on_free(struct arena *arena, void (*release)(void *object), void *object) {
    arena->releases = arena_copy(arena, &(struct release){arena->releases, release, object}, sizeof(struct release));
}

void arena_watch(struct arena *arena, void (*watch)(void *context, ptrdiff_t bytes), void *context) {
    arena->watch = watch;
    arena->watch_context = context;
}

void arena_set_ceiling(struct arena *arena, size_t ceiling, void (*escape)(void *context), void *context) {
    arena->ceiling = ceiling;
    arena->escape = escape;
    arena->escape_context = context;
}

size_t arena_used(const struct arena *arena) { return arena->chunk ? arena->chunk->base + arena->offset : 0; }

void arena_rewind(struct arena *arena, size_t used) {
    ASSERT(used <= arena_used(arena));
    if (!arena->chunk) return;
    arena->peak = MAX(arena->peak, arena_used(arena));
    while (arena->chunk->base > used) drop_chunk(arena);
    arena->offset = used - arena->chunk->base;
    ASAN_POISON_MEMORY_REGION(arena->chunk->bytes + arena->offset, arena->chunk->capacity - arena->offset);
}

void arena_reset(struct arena *arena) {
    if (!arena->chunk) return;
    arena_rewind(arena, 0);
    /* One chunk that fits the usual load means no allocation at all in the steady state. */
    size_t most = budget_share(16, MOST_KEPT_BYTES), wanted = MIN(arena->peak, most);
    arena->peak = 0;
    if (arena->chunk->capacity >= wanted && arena->chunk->capacity <= 2 * most) return;
    while (arena->chunk) drop_chunk(arena);
    add_chunk(arena, wanted + wanted / 4);
}

void *arena_alloc(struct arena *arena, size_t size) {
    size_t rounded = (size + 15) & ~(size_t)15;
    if (rounded < size) mem_exhausted();
    if (UNLIKELY(arena->escape && arena_used(arena) + rounded > arena->ceiling)) arena->escape(arena->escape_context);
    if (UNLIKELY(!arena->chunk || arena->chunk->capacity - arena->offset < rounded)) {
        size_t step = MIN(MAX(arena_used(arena), FIRST_CHUNK_BYTES), LARGEST_STEP_BYTES);
        add_chunk(arena, MAX(rounded, step));
    }
    char *block = arena->chunk->bytes + arena->offset;
    arena->offset += rounded;
    ASAN_UNPOISON_MEMORY_REGION(block, rounded + ARENA_SLACK);
    return block;
}

void *arena_zalloc(struct arena *arena, size_t size) { return memset(arena_alloc(arena, size), 0, size); }

void *arena_copy(struct arena *arena, const void *bytes, size_t size) {
    void *copy = arena_alloc(arena, size);
    bytes_put(copy, bytes, size);
    return copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1);
    *bytes_put(copy, text, length) = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text) { return arena_strndup(arena, text, strlen(text)); }

char *arena_vprintf(struct arena *arena, const char *format, va_list args) {
    char short_text[256];
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(short_text, sizeof(short_text), format, args);
    size_t size = (size_t)MAX(length, 0) + 1;
    char *text = arena_alloc(arena, size);
    if (size <= sizeof(short_text))
        *bytes_put(text, short_text, size - 1) = '\0';
    else
        (void)vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf(arena, format, args);
    va_end(args);
    return text;
}

/* The capacity is implied: the power of two at or above the count, and at least 4. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size) {
    bool full = count == 0 || (count >= 4 && (count & (count - 1)) == 0);
    if (!full) return items;
    void *grown = arena_alloc(arena, MAX(2 * count, 4) * item_size);
    bytes_put(grown, items, count * item_size);
    return grown;
}
