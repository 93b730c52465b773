#include "connectors/common/formats/parquet/spill.h"

#include "core/base/memory.h"

#define PAGE_BYTES 4096
#define WRITE_BYTES ((size_t)64 << 10)
#define NUMBERS_AT_ONCE 128

/*
 * A page is its definition levels, its repetition levels and its raw values as PLAIN has them. Its header goes before
 * it, and is read together with the page before that. A header of zeros ends the leaf.
 */

static bool flush(struct temp_file *spill, struct buffer *out, struct error *err) {
    struct str pages = buffer_str(out);
    out->length = 0;
    return temp_file_append(spill, pages, err);
}

/* Moves `values` from raw to PLAIN, at the end of `plain`. */
static void append_plain(struct buffer *plain, struct buffer *values, bool are_strings) {
    if (!are_strings) buffer_append(plain, values->data, values->length);
    for (size_t i = 0; are_strings && i < values->length / sizeof(struct str); i++) {
        struct str value = ((const struct str *)values->data)[i];
        buffer_append(plain, &(uint32_t){(uint32_t)value.length}, sizeof(uint32_t));
        buffer_append(plain, value.data, value.length);
    }
    values->length = 0;
}

/* Appends one page to `out`. After a failure, that has the levels before it, if there are any. */
static bool append_page(struct page_cursor *cursor, struct leaf_reading *reading, struct buffer *out) {
    struct leaf_buffers leaf = leaf_buffers_new(reading->arena, cursor, LEVEL_WINDOW);
    struct buffer plain = {.arena = reading->arena};
    bool are_strings = raw_is_str(cursor->leaf->element->physical), good = true;
    size_t count = 0, step = are_strings ? 1 : NUMBERS_AT_ONCE; /* A single string may fill a page. */
    cursor->values.stretch++;
    reading->room.is_exceeded = false;
    while (good && !page_cursor_ended(cursor) && !reading->room.is_exceeded && count + step <= LEVEL_WINDOW &&
           2 * count + plain.length < PAGE_BYTES) {
        reading->room.left = step * cursor->level_bytes + largest_row_bytes();
        good = page_cursor_read_levels(cursor, reading, step, &leaf);
        if (good && reading->room.is_exceeded) *(struct str *)leaf.values.data = STR("");
        if (good) count = leaf.definitions.length;
        if (good) append_plain(&plain, &leaf.values, are_strings);
    }
    if (!count) return good;
    buffer_append(out,
                  &(struct spilled_header){(uint32_t)count, (uint32_t)plain.length, good && reading->room.is_exceeded},
                  sizeof(struct spilled_header));
    buffer_append(out, leaf.definitions.data, count);
    buffer_append(out, leaf.repetitions.data, count);
    buffer_append(out, plain.data, plain.length);
    return good;
}

static bool read_at(struct page_cursor *cursor, void *out, size_t length, struct error *err) {
    cursor->offset += (int64_t)length;
    return temp_file_read(cursor->spill, cursor->offset - (int64_t)length, out, length, err);
}

bool leaf_spill_add(struct temp_file *spill, struct page_cursor *cursor, struct piece *piece, struct error *err) {
    static const struct element numbers = {.physical = PHYSICAL_INT64}, strings = {.physical = PHYSICAL_BYTES};
    if (!temp_file_open(spill, cursor->input->spill_beside, err))
        return error_prefix(err, "its pages do not fit in memory_limit");
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_BUFFER struct buffer out = {0};
    struct leaf_reading reading = {arena, piece, .err = err};
    int64_t start = spill->size, left = cursor->chunk_left + (int64_t)(cursor->window_size - cursor->window_used);
    bool good = true;
    for (; good && !page_cursor_ended(cursor); arena_reset(arena)) {
        good = append_page(cursor, &reading, &out);
        if (good && out.length >= WRITE_BYTES && !flush(spill, &out, err)) return false;
    }
    if (!good && err->kind != ERR_DATA) return false;
    page_cursor_free(cursor);
    *cursor = (struct page_cursor){.leaf = cursor->leaf,
                                   .levels_only = cursor->levels_only,
                                   .level_bytes = cursor->level_bytes,
                                   .offset = start,
                                   .chunk_left = left,
                                   .values.element = raw_is_str(cursor->leaf->element->physical) ? &strings : &numbers,
                                   .spill = spill,
                                   .damage = good ? NULL : mem_strdup(err->message)};
    buffer_append(&out, &(struct spilled_header){0}, sizeof(struct spilled_header));
    return flush(spill, &out, err) && read_at(cursor, &cursor->next, sizeof cursor->next, err);
}

bool leaf_spill_next_window(struct page_cursor *cursor, struct error *err) {
    size_t count = cursor->next.level_count, size = 2 * count + cursor->next.value_bytes;
    if (!count) return cursor->damage ? error_set(err, ERR_DATA, "%s", cursor->damage) : fail_as_damaged(err);
    char *page = page_buffer_renew(&cursor->page, size + sizeof cursor->next);
    if (!read_at(cursor, page, size + sizeof cursor->next, err)) return false;
    memcpy(cursor->definitions.window, page, count);
    memcpy(cursor->repetitions.window, page + count, count);
    cursor->lacks_last = cursor->next.lacks_last;
    memcpy(&cursor->next, page + size, sizeof cursor->next);
    cursor->window_size = count;
    cursor->window_used = 0;
    cursor->chunk_left -= (int64_t)count;
    return values_start(&cursor->values, ENCODING_PLAIN, (struct str){page + 2 * count, size - 2 * count}, err);
}
