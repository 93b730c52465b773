#include "engine/scratch/run_merger.h"

#include "core/base/memory.h"

static bool comes_first(const struct run_merger *merger, size_t left, size_t right) {
    const struct scratch_record *a = &merger->cursors[left].record, *b = &merger->cursors[right].record;
    int order = str_compare(a->key, b->key);
    if (!order && merger->compare_tags) order = merger->compare_tags(merger->context, a->tag, b->tag);
    return order ? order < 0 : left < right;
}

/* Puts a cursor in the place of the heap's first. */
static void sift_down(struct run_merger *merger, size_t cursor) {
    size_t *heap = merger->heap, place = 0;
    for (size_t child; (child = 2 * place + 1) < merger->heap_count; place = child) {
        child += child + 1 < merger->heap_count && comes_first(merger, heap[child + 1], heap[child]);
        if (comes_first(merger, cursor, heap[child])) break;
        heap[place] = heap[child];
    }
    heap[place] = cursor;
}

static bool run_merger_next(struct record_stream *stream, struct error *err) {
    struct run_merger *merger = (struct run_merger *)stream;
    if (stream->has_record) {
        struct scratch_cursor *taken = &merger->cursors[merger->heap[0]];
        if (!scratch_next(taken, err)) return false;
        sift_down(merger, merger->heap[taken->has_record ? 0 : --merger->heap_count]);
    }
    stream->has_record = merger->heap_count > 0;
    if (!stream->has_record) return true;
    const struct scratch_cursor *first = &merger->cursors[merger->heap[0]];
    char *value = buffer_reserve(&merger->value, first->record.value.length);
    stream->record = first->record;
    stream->record.value.data = value;
    return scratch_copy_value(first, value, err);
}

bool run_merger_add(struct run_merger *merger, const struct scratch_file *file, int64_t start, int64_t end,
                    struct error *err) {
    size_t added = merger->count++;
    merger->stream.next = run_merger_next;
    merger->cursors = mem_resize(merger->cursors, merger->count * sizeof(*merger->cursors));
    merger->heap = mem_resize(merger->heap, merger->count * sizeof(*merger->heap));
    merger->cursors[added] = (struct scratch_cursor){file, start, end};
    if (!scratch_next(&merger->cursors[added], err)) return false;
    if (!merger->cursors[added].has_record) return true;
    size_t place = merger->heap_count++;
    for (; place && comes_first(merger, added, merger->heap[(place - 1) / 2]); place = (place - 1) / 2)
        merger->heap[place] = merger->heap[(place - 1) / 2];
    merger->heap[place] = added;
    return true;
}

void run_merger_free(struct run_merger *merger) {
    for (size_t i = 0; i < merger->count; i++) buffer_free(&merger->cursors[i].window);
    mem_free(merger->cursors);
    mem_free(merger->heap);
    buffer_free(&merger->value);
    *merger = (struct run_merger){0};
}
