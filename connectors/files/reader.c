#include "connectors/files/reader.h"

#include "core/base/memory.h"

#define OBJECTS_AHEAD 128
#define BYTES_AHEAD (INT64_C(32) << 20)

struct input *reader_add(struct reader *reader, const char *path, struct stamp stamp) {
    if (!reader->arena) reader->arena = arena_new();
    ARENA_PUSH(reader->arena, reader->inputs, reader->count,
               (struct input){arena_strdup(reader->arena, path), stamp, reader->storage, reader->strict, .fd = -1});
    return &reader->inputs[reader->count - 1];
}

void reader_clear(struct reader *reader) {
    /* From the last, so that objects that wait to be fetched do not take the place of those that are given up. */
    for (size_t i = reader->count; i-- > 0;) {
        input_close(&reader->inputs[i]);
        mem_free(reader->inputs[i].refusal);
        mem_free(reader->inputs[i].damage);
    }
    if (reader->arena) arena_free(reader->arena);
    *reader = (struct reader){reader->decoder, reader->columns, reader->storage,
                              reader->strict,  reader->trusts,  reader->stopping};
}

double reader_share_claimed(const struct reader *reader) {
    int64_t claimed = reader->next_offset, total = 0;
    for (size_t i = 0; i < reader->count; i++) {
        total += input_size(&reader->inputs[i]);
        if (i < reader->next_input) claimed += input_size(&reader->inputs[i]);
    }
    return claimed < total ? (double)claimed / (double)total : 1;
}

/* No piece has claimed these to their end, so none can close one meanwhile. */
static void fetch_ahead(struct reader *reader) {
    size_t end = MIN(reader->count, reader->next_input + OBJECTS_AHEAD);
    int64_t bytes = 0;
    for (size_t i = reader->next_input; i < end && bytes < BYTES_AHEAD; i++) {
        input_fetch(&reader->inputs[i]);
        bytes += MIN(input_size(&reader->inputs[i]), STORAGE_OPENING_SIZE);
    }
}

static const struct format_reader *format_reader_of(const struct reader *reader) {
    return decoder_format(reader->decoder) == FORMAT_PARQUET ? &parquet_file_reader
           : decoder_avro(reader->decoder)                   ? &avro_file_reader
                                                             : &text_file_reader;
}

enum claim reader_claim(struct reader *reader, struct piece *piece, void **work) {
    if (reader->storage) fetch_ahead(reader);
    return format_reader_of(reader)->claim(reader, piece, work);
}

bool reader_read(const struct reader *reader, struct piece *piece, void *work) {
    return format_reader_of(reader)->read(reader, piece, work);
}
