#include "connectors/files/backlog.h"

#include "core/base/hash.h"
#include "core/base/memory.h"

int file_order(struct stamp a, const char *a_name, struct stamp b, const char *b_name) {
    int64_t a_ms = floor_div(a.modified_ns, 1000 * US_PER_MS), b_ms = floor_div(b.modified_ns, 1000 * US_PER_MS);
    return a_ms != b_ms ? (a_ms > b_ms) - (a_ms < b_ms) : strcmp(a_name, b_name);
}

static bool precedes(const struct found_file *a, const struct found_file *b) {
    return a->queue == QUEUE_WAITING ? a->due_us < b->due_us : file_order(a->stamp, a->name, b->stamp, b->name) < 0;
}

static void place(struct file_heap *heap, size_t at, struct found_file *file) {
    heap->files[at] = file;
    file->position = (uint32_t)at;
}

/* Fills the gap at `at` with `file`, which rises or sinks to where it belongs. */
static void sift(struct file_heap *heap, size_t at, struct found_file *file) {
    for (; at > 0 && precedes(file, heap->files[(at - 1) / 2]); at = (at - 1) / 2)
        place(heap, at, heap->files[(at - 1) / 2]);
    for (size_t child = 2 * at + 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && precedes(heap->files[child + 1], heap->files[child])) child++;
        if (!precedes(heap->files[child], file)) break;
        place(heap, at, heap->files[child]);
    }
    place(heap, at, file);
}

void backlog_move(struct backlog *backlog, struct found_file *file, enum queue queue) {
    if (file->queue != QUEUE_NONE) {
        struct file_heap *heap = &backlog->queues[file->queue];
        struct found_file *last = heap->files[--heap->count];
        if (last != file) sift(heap, file->position, last);
    }
    file->queue = (uint8_t)queue;
    if (queue == QUEUE_NONE) return;
    struct file_heap *heap = &backlog->queues[queue];
    if (heap->count == heap->capacity) {
        heap->capacity = heap->capacity * 2 + 64;
        heap->files = mem_resize(heap->files, heap->capacity * sizeof(struct found_file *));
    }
    sift(heap, heap->count++, file);
}

void backlog_delay(struct backlog *backlog, struct found_file *file, int64_t due_us) {
    backlog_move(backlog, file, QUEUE_NONE);
    file->due_us = due_us;
    backlog_move(backlog, file, QUEUE_WAITING);
}

struct found_file *backlog_first(const struct backlog *backlog, enum queue queue) {
    return backlog->queues[queue].count ? backlog->queues[queue].files[0] : NULL;
}

static struct found_file **bucket_of(const struct backlog *backlog, const char *name) {
    return &backlog->buckets[hash_bytes(str_of(name)) & (backlog->bucket_count - 1)];
}

static void link_file(struct backlog *backlog, struct found_file *file) {
    struct found_file **bucket = bucket_of(backlog, file->name);
    file->next = *bucket;
    *bucket = file;
}

static void grow_buckets(struct backlog *backlog) {
    struct found_file **old = backlog->buckets;
    size_t old_count = backlog->bucket_count;
    backlog->bucket_count = old_count ? old_count * 2 : 64;
    backlog->buckets = mem_zalloc(backlog->bucket_count * sizeof(struct found_file *));
    for (size_t i = 0; i < old_count; i++) {
        for (struct found_file *file = old[i], *next; file; file = next) {
            next = file->next;
            link_file(backlog, file);
        }
    }
    mem_free(old);
}

struct found_file *backlog_find(const struct backlog *backlog, const char *name) {
    struct found_file *file = backlog->count ? *bucket_of(backlog, name) : NULL;
    while (file && strcmp(file->name, name) != 0) file = file->next;
    return file;
}

struct found_file *backlog_add(struct backlog *backlog, const char *name) {
    if (backlog->count++ == backlog->bucket_count) grow_buckets(backlog);
    size_t size = strlen(name) + 1;
    struct found_file *file = mem_zalloc(sizeof *file + size);
    file->queue = QUEUE_NONE;
    memcpy(file->name, name, size);
    link_file(backlog, file);
    return file;
}

void backlog_remove(struct backlog *backlog, struct found_file *file) {
    backlog_move(backlog, file, QUEUE_NONE);
    struct found_file **link = bucket_of(backlog, file->name);
    while (*link != file) link = &(*link)->next;
    *link = file->next;
    mem_free(file);
    /* A drained backlog gives back the tables that it grew. */
    if (--backlog->count == 0) backlog_free(backlog);
}

void backlog_free(struct backlog *backlog) {
    for (size_t i = 0; i < backlog->bucket_count; i++) {
        for (struct found_file *file = backlog->buckets[i], *next; file; file = next) {
            next = file->next;
            mem_free(file);
        }
    }
    mem_free(backlog->buckets);
    for (size_t i = 0; i < COUNT_OF(backlog->queues); i++) mem_free(backlog->queues[i].files);
    *backlog = (struct backlog){0};
}
