#include "connectors/common/formats/file_reader.h"
#include "tests/fuzz/files.h"

static ssize_t read_at(void *context, void *out, size_t length, int64_t offset, struct error *err) {
    (void)err;
    const struct str *file = context;
    if ((size_t)offset >= file->length) return 0;
    length = MIN(length, file->length - (size_t)offset);
    bytes_put(out, file->data + offset, length);
    return (ssize_t)length;
}

static bool check(void *context, const struct error *failure, struct error *err) {
    (void)context, (void)err;
    return !failure;
}

static struct transcript read_container(const struct decoder *decoder, struct str bytes) {
    const struct file_reader_type *reader = decoder->format->file_reader;
    atomic_bool partly_kept = false;
    struct file_input input = {
        "in", (int64_t)bytes.length, .named = &(struct named_columns){0}, &partly_kept, &bytes, read_at, check};
    struct error err;
    void *file, *split;
    if (!bytes.length) return (struct transcript){0};
    ASSERT(reader->open(decoder, input, &file, &err));
    for (bool more = true; more;) {
        AUTO_ARENA struct arena *own = arena_new(), *written = arena_new();
        struct recorder recorder = {{own}, {.arena = written}, {.arena = written}, {.arena = written}};
        more = reader->claim(file, &recorder.piece, &split) == CLAIM_PIECE;
        ASSERT(!more || reader->read(file, &recorder.piece, split));
    }
    reader->close(file);
    return (struct transcript){0};
}

static void fuzz(struct str input, struct arena *scratch) {
    (void)scratch;
    set_up();
    const char *options = take_choice(&input, 2) ? "format: avro" : "format: avro\nschema: " ALL_COLUMNS;
    infer_schema(options, input, read_container);
    tear_down();
}
