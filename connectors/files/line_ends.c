#include "connectors/files/line_ends.h"

#include "connectors/formats/framing.h"
#include "connectors/formats/signature.h"
#include "core/hash.h"

#include <stdlib.h>

struct file_ends {
    uint64_t path_hash;
    int64_t size;
    char head[128];
    bool has_final_break;
    const struct file_ends *earlier; /* While it is an input's. */
};

static int compare_paths(const void *a, const void *b) {
    const struct file_ends *left = a, *right = b;
    return (left->path_hash > right->path_hash) - (left->path_hash < right->path_hash);
}

static struct str head_of(const struct file_ends *ends) {
    return (struct str){ends->head, (size_t)MIN(ends->size, (int64_t)sizeof ends->head)};
}

void line_ends_keep(struct line_ends *kept, const struct reader *reader, struct arena *arena) {
    if (reader->count > kept->capacity) {
        kept->capacity = 2 * reader->count;
        kept->items = ARENA_ARRAY(arena, struct file_ends, kept->capacity);
    }
    kept->count = 0;
    for (size_t i = 0; i < reader->count; i++) {
        const struct file_ends *ends = reader->inputs[i].ends;
        if (ends && ends->has_final_break && !signature_of(head_of(ends), NULL).compression)
            kept->items[kept->count++] = *ends;
    }
    if (kept->count) qsort(kept->items, kept->count, sizeof *kept->items, compare_paths);
}

void line_ends_attach(const struct line_ends *kept, struct reader *reader) {
    enum format_id format = decoder_format(reader->decoder);
    for (size_t i = 0; i < reader->count && (format == FORMAT_CSV || format == FORMAT_TEXT); i++) {
        struct input *input = &reader->inputs[i];
        struct file_ends *ends = input->ends = ARENA_NEW(reader->arena, struct file_ends);
        *ends = (struct file_ends){hash_bytes(str_of(input->path)), input->stamp.size};
        if (kept->count) ends->earlier = bsearch(ends, kept->items, kept->count, sizeof *ends, compare_paths);
    }
}

bool line_ends_check(struct input *input, struct str bytes, int64_t offset, struct error *err) {
    struct file_ends *ends = input->ends;
    if (offset == 0) memcpy(ends->head, bytes.data, head_of(ends).length);
    if (!bytes.length || offset + (int64_t)bytes.length < ends->size) return true;
    ends->has_final_break = is_line_break(bytes.data[bytes.length - 1]);
    const struct file_ends *earlier = ends->earlier;
    if (ends->has_final_break || !earlier || ends->size + (int64_t)strlen("\r\n") >= earlier->size) return true;
    /* The head of a large file is another thread's to read. */
    struct error ignored;
    char head[sizeof ends->head];
    ssize_t got = input_read_at(input, head, head_of(ends).length, 0, &ignored);
    if (got > 0 && memcmp(head, earlier->head, (size_t)got) != 0) return true;
    return error_set(err, ERR_DATA,
                     "%s: it has become shorter and lost its final line break, so it was cut short; " WHOLE_FILE_ADVICE
                     ", or end it with a line break if it is whole",
                     input->path);
}
