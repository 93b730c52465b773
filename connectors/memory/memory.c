/*
 * The `memory` sink. Its rows are JSON lines in the checkpoint, where `weir inspect` can read them from another
 * process. Row n has the key '#' and n as a big-endian 64-bit number; "first" and "next" bound those that are kept.
 */
#include "core/json/json_write.h"
#include "engine/connector.h"

#include <endian.h>

extern const struct sink_type memory_sink;

struct memory_options {
    int64_t max_rows;
};

static const struct option_def option_defs[] = {
    {"max_rows", OPT_INT, offsetof(struct memory_options, max_rows), .fallback = "1000", .min = 1, .max = 1000000,
     .doc = "The newest rows that are kept. In complete mode, the first rows of the newest result."},
    {0},
};

struct memory {
    struct sink base;
    const struct json_writer *writer;
    int64_t max_rows;
    enum output_mode mode;

    struct kv kv;
    struct buffer lines; /* This batch's rows. After each `append` there are at most twice `max_rows`. */
    int64_t line_count;
};

struct part {
    struct buffer lines;
    uint32_t count;
};

static struct sink *memory_bind(const struct connector_binding *binding) {
    struct memory *memory = ARENA_NEW(binding->arena, struct memory);
    memory->base =
        (struct sink){.type = &memory_sink, .identity = "memory", .delivery = "only the newest max_rows are kept"};
    memory->max_rows = ((const struct memory_options *)binding->options)->max_rows;
    memory->mode = binding->mode;
    memory->writer = json_writer_new(binding->arena, binding->schema, (struct json_style){.zone = binding->zone});
    return &memory->base;
}

static bool memory_open(struct sink *base, const struct connector_context *context,
                        const struct sink_recovery *recovery, struct error *err) {
    (void)recovery;
    (void)err;
    ((struct memory *)base)->kv = context->kv;
    return true;
}

static void memory_close(struct sink *base) {
    struct memory *memory = (struct memory *)base;
    buffer_free(&memory->lines);
    memory->line_count = 0;
}

static void memory_begin(struct sink *base, struct commit_marker marker) {
    (void)marker;
    memory_close(base);
}

static bool memory_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **encoded) {
    struct part *part = *encoded = ARENA_NEW(piece->arena, struct part);
    *part = (struct part){{.arena = piece->arena}, batch->selection.count};
    json_writer_append_lines(((struct memory *)base)->writer, &part->lines, batch);
    return true;
}

static const char *next_line(const char *line) { return (const char *)rawmemchr(line, '\n') + 1; }

static void drop_excess(struct memory *memory) {
    int64_t excess = memory->line_count - memory->max_rows;
    if (excess <= 0) return;
    memory->line_count = memory->max_rows;
    const char *cut = memory->lines.data;
    for (int64_t i = memory->mode == MODE_COMPLETE ? memory->max_rows : excess; i > 0; i--) cut = next_line(cut);
    size_t before = (size_t)(cut - memory->lines.data);
    memory->lines.length = memory->mode == MODE_COMPLETE ? before : memory->lines.length - before;
    if (memory->mode != MODE_COMPLETE) memmove(memory->lines.data, cut, memory->lines.length);
}

static bool memory_append(struct sink *base, void *encoded, struct error *err) {
    (void)err;
    struct memory *memory = (struct memory *)base;
    const struct part *part = encoded;
    buffer_append(&memory->lines, part->lines.data, part->lines.length);
    memory->line_count += part->count;
    if (memory->line_count > 2 * memory->max_rows) drop_excess(memory);
    return true;
}

#define ROW_KEY_SIZE 9

static struct str row_key(char key[ROW_KEY_SIZE], int64_t number) {
    uint64_t ordered = htobe64((uint64_t)number);
    key[0] = '#';
    memcpy(key + 1, &ordered, sizeof ordered);
    return (struct str){key, ROW_KEY_SIZE};
}

static bool memory_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    struct memory *memory = (struct memory *)base;
    if (!memory->line_count && memory->mode != MODE_COMPLETE) return true;
    drop_excess(memory);
    int64_t first = 0, next = 0;
    if (!kv_get_i64(memory->kv, "first", &first, err) || !kv_get_i64(memory->kv, "next", &next, err)) return false;
    char key[ROW_KEY_SIZE];
    int64_t kept = memory->mode == MODE_COMPLETE ? 0 : memory->max_rows - memory->line_count;
    for (; first < next - kept; first++)
        if (!kv_delete(memory->kv, row_key(key, first), err)) return false;
    const char *line = memory->lines.data;
    for (int64_t i = 0; i < memory->line_count; i++) {
        const char *end = next_line(line);
        if (!kv_put(memory->kv, row_key(key, next++), (struct str){line, (size_t)(end - line)}, err)) return false;
        line = end;
    }
    memory_close(base);
    buffer_append_char(receipt, 'M'); /* Only a batch with a receipt is recorded as this sink's last. */
    return kv_put_i64(memory->kv, "first", first, err) && kv_put_i64(memory->kv, "next", next, err);
}

/* The commit has made the rows visible. */
static bool memory_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    (void)base;
    (void)marker;
    (void)receipt;
    (void)err;
    return true;
}

static bool append_row(void *out, struct str key, struct str line, struct error *err) {
    (void)key;
    (void)err;
    buffer_append(out, line.data, line.length);
    return true;
}

static bool memory_show(struct kv kv, struct buffer *out, struct error *err) {
    return kv_scan(kv, STR("#"), append_row, out, err);
}

const struct sink_type memory_sink = {
    .name = "memory",
    .doc = "Keeps the newest rows for `weir inspect --sink NAME`.",
    .options = option_defs,
    .options_size = sizeof(struct memory_options),
    .modes = 1U << MODE_APPEND | 1U << MODE_UPDATE | 1U << MODE_COMPLETE,
    .bind = memory_bind,
    .open = memory_open,
    .begin = memory_begin,
    .encode = memory_encode,
    .append = memory_append,
    .stage = memory_stage,
    .publish = memory_publish,
    .close = memory_close,
    .show = memory_show,
};
