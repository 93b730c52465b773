#include "connectors/common/formats/avro/container.h"
#include "tests/fuzz/files.h"

static ssize_t read_at(void *context, void *out, size_t length, int64_t offset, struct error *err) {
    (void)err;
    const struct str *file = context;
    if ((size_t)offset >= file->length) return 0;
    length = MIN(length, file->length - (size_t)offset);
    bytes_put(out, file->data + offset, length);
    return (ssize_t)length;
}

static struct transcript read_container(const struct decoder *decoder, struct str file) {
    struct avro_input input = {read_at, &file, (int64_t)file.length, "in"};
    struct avro_container *container = avro_container_open(decoder_avro(decoder), input, 0);
    for (bool is_last = false; !is_last;) {
        AUTO_ARENA struct arena *own = arena_new(), *written = arena_new();
        struct recorder recorder = {{own}, {.arena = written}, {.arena = written}, {.arena = written}};
        atomic_bool partly_kept = false;
        ASSERT(avro_stretch_read(avro_container_claim(container, own, &is_last), &recorder.piece, &partly_kept));
    }
    avro_container_close(container);
    return (struct transcript){0};
}

static void fuzz(struct str input, struct arena *scratch) {
    (void)scratch;
    set_up();
    const char *options = take_choice(&input, 2) ? "format: avro" : "format: avro\nschema: " ALL_COLUMNS;
    infer_schema(options, input, read_container);
    tear_down();
}
