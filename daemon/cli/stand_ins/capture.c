#include "daemon/cli/stand_ins/capture.h"

#include "core/json/json_write.h"

struct capture_sink {
    struct sink base;
    struct capture *capture;
    const struct json_writer *writer;
    struct captured_batch open;
    struct sink *real;
    struct arena *arena; /* From `open` to `close`, as is the next, which may be NULL. */
    const struct rehearsal *rehearsal;
};

static bool capture_open(struct sink *base, const struct connector_context *context,
                         const struct sink_recovery *recovery, struct error *err) {
    (void)recovery;
    (void)err;
    struct capture_sink *sink = (struct capture_sink *)base;
    if (!sink->real->type->rehearse) return true;
    sink->arena = arena_new();
    struct error problem;
    sink->rehearsal = sink->real->type->rehearse(sink->real, context, sink->arena, &problem);
    /* No error, since the options may be meant for a table that exists. */
    if (!sink->rehearsal)
        report(context->reporter, REPORT_WARNING,
               "sink '%s' rejects no row here, since its options could not create a new table: %s", sink->capture->name,
               problem.message);
    return true;
}

static void capture_begin(struct sink *base, struct commit_marker marker) {
    struct capture_sink *sink = (struct capture_sink *)base;
    sink->open = (struct captured_batch){.id = marker.batch_id, .lines = {.arena = sink->capture->arena}};
}

static bool capture_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **encoded) {
    const struct capture_sink *sink = (struct capture_sink *)base;
    if (sink->rehearsal)
        batch = batch_narrow(piece->arena, batch, sink->rehearsal->admit(sink->rehearsal, piece, batch));
    struct captured_batch *part = *encoded = ARENA_NEW(piece->arena, struct captured_batch);
    *part = (struct captured_batch){.rows = batch->selection.count, .lines = {.arena = piece->arena}};
    struct selection first = {batch->selection.rows, (uint32_t)MIN(part->rows, sink->capture->most_rows)};
    json_writer_append_lines(sink->writer, &part->lines, batch_narrow(piece->arena, batch, first));
    return true;
}

static bool capture_append(struct sink *base, void *encoded, struct error *err) {
    (void)err;
    struct capture_sink *sink = (struct capture_sink *)base;
    const struct captured_batch *part = encoded;
    size_t length = 0;
    for (int64_t room = sink->capture->most_rows - sink->open.rows; room > 0 && length < part->lines.length;)
        room -= part->lines.data[length++] == '\n';
    buffer_append(&sink->open.lines, part->lines.data, length);
    sink->open.rows += part->rows;
    return true;
}

static bool capture_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    (void)err;
    const struct capture_sink *sink = (struct capture_sink *)base;
    if (sink->open.rows || sink->capture->mode == MODE_COMPLETE) buffer_append_char(receipt, 'C');
    return true;
}

static bool capture_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    (void)marker;
    (void)receipt;
    (void)err;
    const struct capture_sink *sink = (struct capture_sink *)base;
    ARENA_PUSH(sink->capture->arena, sink->capture->batches, sink->capture->batch_count, sink->open);
    return true;
}

static void capture_close(struct sink *base) {
    struct capture_sink *sink = (struct capture_sink *)base;
    if (sink->arena) arena_free(sink->arena);
    sink->arena = NULL;
}

static const struct sink_type capture_type = {
    .name = "capture",
    .open = capture_open,
    .begin = capture_begin,
    .encode = capture_encode,
    .append = capture_append,
    .stage = capture_stage,
    .publish = capture_publish,
    .close = capture_close,
};

struct sink *capture_bind(const struct connector_binding *binding, struct sink *real, struct capture *capture) {
    struct capture_sink *sink = ARENA_NEW(binding->arena, struct capture_sink);
    sink->base = (struct sink){.type = &capture_type, .identity = "a capture"};
    sink->real = real;
    sink->capture = capture;
    sink->writer = json_writer_new(binding->arena, binding->schema, (struct json_style){.zone = binding->zone});
    capture->schema = binding->schema;
    capture->zone = binding->zone;
    capture->mode = binding->mode;
    return &sink->base;
}
