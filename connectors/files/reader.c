#include "connectors/files/reader.h"

#include "connectors/common/formats/file_reader.h"
#include "core/base/memory.h"

#define OBJECTS_AHEAD 128
#define BYTES_AHEAD ((int64_t)budget_share(8, (size_t)32 << 20))

void reader_open(struct reader *reader, struct storage *storage, const struct connector_context *context,
                 const bool *needed) {
    decoder_open(reader->decoder, context);
    decoder_select(reader->decoder, needed);
    reader->columns->needed = needed;
    reader->storage = storage;
    reader->stopping = context->stopping;
}

struct input *reader_add(struct reader *reader, const char *path, struct stamp stamp) {
    if (!reader->arena) reader->arena = arena_new();
    ARENA_PUSH(reader->arena, reader->inputs, reader->count,
               (struct input){arena_strdup(reader->arena, path), stamp, reader->storage, reader->strict});
    return &reader->inputs[reader->count - 1];
}

void reader_clear(struct reader *reader) {
    /* From the last, so that objects that wait to be fetched do not take the place of those that are given up. */
    for (size_t i = reader->count; i-- > 0;) {
        input_close(&reader->inputs[i]);
        mem_free(reader->inputs[i].refusal);
        mem_free(reader->inputs[i].damage);
    }
    arena_free(reader->arena);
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

bool reader_needs_bytes(const struct reader *reader, const struct input *input) {
    const struct file_reader_type *type = reader->decoder->format->file_reader;
    return !type || !type->needs_bytes || type->needs_bytes(reader->decoder, input->stamp.size);
}

/* No piece has claimed these to their end, so none can close one meanwhile. */
static void fetch_ahead(struct reader *reader) {
    size_t end = MIN(reader->count, reader->next_input + OBJECTS_AHEAD);
    int64_t bytes = 0;
    for (size_t i = reader->next_input; i < end && bytes < BYTES_AHEAD; i++) {
        if (reader_needs_bytes(reader, &reader->inputs[i])) input_fetch(&reader->inputs[i]);
        bytes += MIN(input_size(&reader->inputs[i]), STORAGE_OPENING_SIZE);
    }
}

enum claim reader_claim(struct reader *reader, struct piece *piece, void **work) {
    if (storage_has(reader->storage, STORE_REMOTE)) fetch_ahead(reader);
    return (reader->decoder->format->records ? ranges_claim : splits_claim)(reader, piece, work);
}

bool reader_read(const struct reader *reader, struct piece *piece, void *work) {
    return (reader->decoder->format->records ? ranges_read : splits_read)(reader, piece, work);
}
