#include "connectors/files/line_ends.h"

#include "connectors/common/formats/records/framing.h"
#include "connectors/common/formats/records/signature.h"
#include "core/base/hash.h"

#include <stdlib.h>

/* The checkpoint holds an array of these, so it is part of its format. */
struct file_outline {
    uint64_t path_hash;
    int64_t size;
    char head[128];
};

struct file_ends {
    struct file_outline outline;
    bool has_final_break;
    const struct file_outline *earlier;
};

static int compare_paths(const void *a, const void *b) {
    const struct file_outline *left = a, *right = b;
    return (left->path_hash > right->path_hash) - (left->path_hash < right->path_hash);
}

static struct str head_of(const struct file_outline *file) {
    return (struct str){file->head, (size_t)MIN(file->size, (int64_t)sizeof file->head)};
}

bool line_ends_load(struct line_ends *kept, struct kv kv, const char *key, struct arena *arena, struct error *err) {
    if (kept->is_loaded) return true;
    AUTO_BUFFER struct buffer stored = {0};
    if (!kv_get(kv, str_of(key), &stored, &(bool){false}, err)) return false;
    kept->count = kept->capacity = stored.length / sizeof *kept->items;
    kept->items = arena_copy(arena, stored.data, stored.length);
    kept->is_loaded = true;
    return true;
}

bool line_ends_save(struct line_ends *kept, struct kv kv, const char *key, struct error *err) {
    if (!kept->is_unsaved) return true;
    kept->is_unsaved = false;
    struct str bytes = {(const char *)kept->items, kept->count * sizeof *kept->items};
    return kept->count ? kv_put(kv, str_of(key), bytes, err) : kv_delete(kv, str_of(key), err);
}

void line_ends_keep(struct line_ends *kept, const struct reader *reader, struct arena *arena) {
    if (reader->count > kept->capacity) {
        kept->capacity = 2 * reader->count;
        kept->items = ARENA_ARRAY(arena, struct file_outline, kept->capacity);
    }
    kept->count = 0;
    kept->is_unsaved = true;
    for (size_t i = 0; i < reader->count; i++) {
        const struct file_ends *ends = reader->inputs[i].ends;
        if (ends && ends->has_final_break && !signature_of(head_of(&ends->outline), NULL).compression)
            kept->items[kept->count++] = ends->outline;
    }
    if (kept->count) qsort(kept->items, kept->count, sizeof *kept->items, compare_paths);
}

void line_ends_attach(const struct line_ends *kept, struct reader *reader) {
    if (!(reader->decoder->format->capabilities & FORMAT_HIDES_TRUNCATION)) return;
    for (size_t i = 0; i < reader->count; i++) {
        struct input *input = &reader->inputs[i];
        struct file_ends *ends = input->ends = ARENA_NEW(reader->arena, struct file_ends);
        *ends = (struct file_ends){{hash_bytes(str_of(input->path)), input->stamp.size}};
        if (kept->count)
            ends->earlier = bsearch(&ends->outline, kept->items, kept->count, sizeof *kept->items, compare_paths);
    }
}

bool line_ends_check(struct input *input, struct str bytes, int64_t offset, struct error *err) {
    struct file_ends *ends = input->ends;
    struct file_outline *file = &ends->outline;
    if (offset == 0) memcpy(file->head, bytes.data, head_of(file).length);
    if (!bytes.length || offset + (int64_t)bytes.length < file->size) return true;
    ends->has_final_break = is_line_break(bytes.data[bytes.length - 1]);
    const struct file_outline *earlier = ends->earlier;
    if (ends->has_final_break || !earlier || file->size + (int64_t)strlen("\r\n") >= earlier->size) return true;
    /* The head of a large file is another thread's to read. */
    struct error ignored;
    char head[sizeof file->head];
    ssize_t got = input_read_at(input, head, head_of(file).length, 0, &ignored);
    if (got > 0 && memcmp(head, earlier->head, (size_t)got) != 0) return true;
    return error_set(err, ERR_DATA,
                     "%s: it has become shorter and lost its final line break, so it was cut short; " WHOLE_FILE_ADVICE
                     ", or end it with a line break if it is whole",
                     input->path);
}
