#include "engine/scratch/merge.h"

#include "core/base/memory.h"

static bool comes_first(const struct merge *merge, size_t left, size_t right) {
    const struct record *a = &merge->cursors[left].record, *b = &merge->cursors[right].record;
    int order = str_compare(a->key, b->key);
    if (!order && merge->compare_tags) order = merge->compare_tags(merge->context, a->tag, b->tag);
    return order ? order < 0 : left < right;
}

/* Puts a cursor in the place of the heap's first. */
static void sift_down(struct merge *merge, size_t cursor) {
    size_t *heap = merge->heap, place = 0;
    for (size_t child; (child = 2 * place + 1) < merge->heap_count; place = child) {
        child += child + 1 < merge->heap_count && comes_first(merge, heap[child + 1], heap[child]);
        if (comes_first(merge, cursor, heap[child])) break;
        heap[place] = heap[child];
    }
    heap[place] = cursor;
}

static bool merge_next(struct record_stream *stream, struct error *err) {
    struct merge *merge = (struct merge *)stream;
    if (stream->has_record) {
        struct scratch_cursor *taken = &merge->cursors[merge->heap[0]];
        if (!scratch_next(taken, err)) return false;
        sift_down(merge, merge->heap[taken->has_record ? 0 : --merge->heap_count]);
    }
    stream->has_record = merge->heap_count > 0;
    if (!stream->has_record) return true;
    const struct scratch_cursor *first = &merge->cursors[merge->heap[0]];
    char *value = buffer_reserve(&merge->value, first->record.value.length);
    stream->record = first->record;
    stream->record.value.data = value;
    return scratch_copy_value(first, value, err);
}

bool merge_add(struct merge *merge, const struct scratch_file *file, int64_t start, int64_t end, struct error *err) {
    size_t added = merge->count++;
    merge->stream.next = merge_next;
    merge->cursors = mem_resize(merge->cursors, merge->count * sizeof(*merge->cursors));
    merge->heap = mem_resize(merge->heap, merge->count * sizeof(*merge->heap));
    merge->cursors[added] = (struct scratch_cursor){file, start, end};
    if (!scratch_next(&merge->cursors[added], err)) return false;
    if (!merge->cursors[added].has_record) return true;
    size_t place = merge->heap_count++;
    for (; place && comes_first(merge, added, merge->heap[(place - 1) / 2]); place = (place - 1) / 2)
        merge->heap[place] = merge->heap[(place - 1) / 2];
    merge->heap[place] = added;
    return true;
}

void merge_free(struct merge *merge) {
    for (size_t i = 0; i < merge->count; i++) buffer_free(&merge->cursors[i].window);
    mem_free(merge->cursors);
    mem_free(merge->heap);
    buffer_free(&merge->value);
    *merge = (struct merge){0};
}
