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

/* Lines of this batch. Each has an overflow of its own, so that dropping it frees its space on the disk too. */
struct generation {
    struct overflow *overflow; /* NULL without lines. */
    struct overflow_buffer lines;
    int64_t count;
};

struct memory {
    struct sink base;
    const struct json_writer *writer;
    int64_t max_rows;
    enum output_mode mode;

    struct kv kv;
    const struct cancel *stopping;
    struct room room;
    /* Once the newer has `max_rows`, the older is dropped and takes the next lines. */
    struct generation generations[2];
    bool newer;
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
    struct memory *memory = (struct memory *)base;
    memory->kv = context->kv;
    memory->stopping = context->stopping;
    memory->room = room_part(context->room, 2);
    return true;
}

static void drop(struct generation *generation) {
    overflow_free(generation->overflow);
    *generation = (struct generation){0};
}

static void memory_close(struct sink *base) {
    struct memory *memory = (struct memory *)base;
    drop(&memory->generations[0]);
    drop(&memory->generations[1]);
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

static bool memory_append(struct sink *base, void *encoded, struct error *err) {
    struct memory *memory = (struct memory *)base;
    const struct part *part = encoded;
    if (memory->generations[memory->newer].count >= memory->max_rows) {
        if (memory->mode == MODE_COMPLETE) return true;
        memory->newer = !memory->newer;
        drop(&memory->generations[memory->newer]);
    }
    struct generation *newer = &memory->generations[memory->newer];
    if (!newer->overflow) newer->overflow = overflow_new(memory->room);
    newer->count += part->count;
    return overflow_append(newer->overflow, &newer->lines, buffer_str(&part->lines), err);
}

#define ROW_KEY_SIZE 9

static struct str row_key(char key[ROW_KEY_SIZE], int64_t number) {
    uint64_t ordered = htobe64((uint64_t)number);
    key[0] = '#';
    memcpy(key + 1, &ordered, sizeof ordered);
    return (struct str){key, ROW_KEY_SIZE};
}

struct storing {
    const struct memory *memory;
    int64_t to_skip, to_store, next;
};

static bool store_lines(void *context, struct str lines, struct error *err) {
    struct storing *storing = context;
    char key[ROW_KEY_SIZE];
    for (const char *line = lines.data, *end; storing->to_store && line < lines.data + lines.length; line = end) {
        end = (const char *)rawmemchr(line, '\n') + 1;
        if (storing->to_skip-- > 0) continue;
        if (cancel_is_set(storing->memory->stopping)) return error_cancelled(err);
        storing->to_store--;
        if (!kv_put(storing->memory->kv, row_key(key, storing->next++), (struct str){line, (size_t)(end - line)}, err))
            return false;
    }
    return true;
}

static bool memory_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    struct memory *memory = (struct memory *)base;
    bool is_complete = memory->mode == MODE_COMPLETE;
    int64_t count = memory->generations[0].count + memory->generations[1].count, first = 0;
    if (!count && !is_complete) return true;
    struct storing storing = {memory, is_complete ? 0 : count - memory->max_rows, MIN(count, memory->max_rows)};
    if (!kv_get_i64(memory->kv, "first", &first, err) || !kv_get_i64(memory->kv, "next", &storing.next, err))
        return false;
    char key[ROW_KEY_SIZE];
    for (int64_t kept = is_complete ? 0 : memory->max_rows - storing.to_store; first < storing.next - kept; first++) {
        if (cancel_is_set(memory->stopping)) return error_cancelled(err);
        if (!kv_delete(memory->kv, row_key(key, first), err)) return false;
    }
    struct generation *in_order[] = {&memory->generations[!memory->newer], &memory->generations[memory->newer]};
    for (size_t i = 0; i < COUNT_OF(in_order); i++)
        if (in_order[i]->count &&
            !overflow_read(in_order[i]->overflow, &in_order[i]->lines, store_lines, &storing, err))
            return false;
    memory_close(base);
    buffer_append_char(receipt, 'M'); /* Only a batch with a receipt is recorded as this sink's last. */
    return kv_put_i64(memory->kv, "first", first, err) && kv_put_i64(memory->kv, "next", storing.next, err);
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
