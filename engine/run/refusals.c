/*
 * Keeps refused rows from one batch to the next. The space "refused" is for `rejects`, and "refused again" for what
 * its readers refuse. A key is the sink's id, a NUL and the row's number, big-endian. A value is a head; the sink's
 * name and the message, each ended by a NUL; the row's JSON; and its provenance. This is part of the checkpoint's
 * format.
 */
#include "core/json/json_write.h"
#include "core/text/utf8.h"
#include "engine/run/provenance.h"
#include "engine/run/task.h"
#include "engine/secret_columns.h"
#include "engine/sink_memory.h"

#include <endian.h>

#define ROWS_IN_A_PIECE 1024

struct head {
    int64_t batch_id;
    uint64_t json_length;
};

static struct kv refused_space(struct checkpoint *checkpoint, bool again) {
    return (struct kv){checkpoint, again ? "refused again" : "refused"};
}

static struct kv space_of(const struct connector_context *context) {
    return refused_space(context->kv.checkpoint, context->sink_op->op.after_rejects);
}

static struct str key_prefix(const struct connector_context *context) {
    return (struct str){context->id, strlen(context->id) + 1};
}

static bool is_counted(const struct sink_op *sink_op, bool is_drift) {
    return !is_drift || sink_op->run->max_rejects->count >= 0;
}

void refusals_reject_drifted(struct piece *piece, const struct batch *batch, uint32_t row, const char *message) {
    struct sink_op *sink_op = (struct sink_op *)task_of(piece)->current;
    piece_reject_row(piece, batch, row, REJECT_SINK, message);
    if (!is_counted(sink_op, true))
        sink_op->run->refused_early--; /* sink_op_push adds every reject of `encode` to `refused_early`, so this takes
                                          back one that is not to count. */
}

void refusals_reject_guarded(struct piece *piece, const struct batch *batch, uint32_t row, const char *message) {
    ((struct sink_op *)task_of(piece)->current)->run->refused_early++;
    refusals_reject_drifted(piece, batch, row, message);
}

struct str provenance_record(struct arena *arena, struct str provenance, uint32_t index) {
    size_t mark = arena_used(arena);
    const struct origin *origin = provenance_origin(arena, provenance, index);
    struct str record = origin && origin->records ? *origin->records : (struct str){0};
    arena_rewind(arena, mark);
    return record;
}

static bool keep(const struct connector_context *context, const struct refusal *refusal, struct error *err) {
    if (is_counted(context->sink_op, refusal->is_drift) &&
        !limits_count_refusal(context->sink_op, refusal->message, err))
        return checkpoint_abandon(context->kv.checkpoint, err);
    AUTO_BUFFER struct buffer key = {0}, value = {0};
    uint64_t number = htobe64(refusal->number);
    buffer_append(&key, key_prefix(context).data, key_prefix(context).length);
    buffer_append(&key, &number, sizeof number);

    struct head head = {context->sink_op->run->pending.batch_id, refusal->row_json.length};
    buffer_append(&value, &head, sizeof head);
    buffer_printf(&value, "%s%c%s%c", context->sink_op->name, '\0', refusal->message, '\0');
    buffer_append(&value, refusal->row_json.data, refusal->row_json.length);
    provenance_append_one(&value, refusal->provenance, refusal->index);
    return kv_put(space_of(context), buffer_str(&key), buffer_str(&value), err);
}

bool refusals_add(const struct connector_context *context, const struct refusal *refusal, struct error *err) {
    const struct type *schema = context->sink_op->sink_schema;
    if (!schema_has_secrets(schema)) return keep(context, refusal, err);
    AUTO_ARENA struct arena *arena = arena_new();
    struct refusal hidden = *refusal;
    hidden.message = "the destination refused it; " WITHHELD_REASON;
    hidden.row_json = refusal->is_encoded ? STR("{}") : json_hide_secrets(arena, refusal->row_json, schema);
    return keep(context, &hidden, err);
}

bool refusals_add_row(const struct connector_context *context, const struct batch *rows, uint32_t row,
                      struct refusal refusal, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer json = {.arena = arena};
    json_writer_append_row(json_writer_new(arena, rows->schema, (struct json_style){0}), &json, rows->columns, row);
    refusal.row_json = buffer_str(&json);
    /* A long message may have been cut inside a character. */
    refusal.message = arena_strndup(arena, refusal.message, utf8_valid_length(str_of(refusal.message)));
    return refusals_add(context, &refusal, err);
}

/* Some of a space's entries. */
struct entries {
    struct arena *arena;
    struct entry {
        struct str key, value;
    } * items;
    size_t count, bytes;
};

static bool is_full(const struct entries *entries) { return entries->bytes >= sink_slice_bytes(); }

static bool collect(void *context, struct str key, struct str value, struct error *err) {
    (void)err;
    struct entries *entries = context;
    struct entry entry = {{arena_copy(entries->arena, key.data, key.length), key.length},
                          {arena_copy(entries->arena, value.data, value.length), value.length}};
    ARENA_PUSH(entries->arena, entries->items, entries->count, entry);
    entries->bytes += value.length;
    return !is_full(entries);
}

static bool peek(struct kv space, struct str prefix, size_t limit, struct entries *entries, struct error *err) {
    AUTO_BUFFER struct buffer cursor = {0};
    return kv_scan_step(space, prefix, &cursor, limit, collect, entries, err) || is_full(entries);
}

static bool take(struct kv space, struct str prefix, struct entries *entries, struct error *err) {
    if (!peek(space, prefix, ROWS_IN_A_PIECE, entries, err)) return false;
    for (size_t i = 0; i < entries->count; i++)
        if (!kv_delete(space, entries->items[i].key, err)) return false;
    return true;
}

bool refusals_clear(const struct connector_context *context, struct error *err) {
    context->sink_op->run->refused_late = 0;
    for (;;) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct entries entries = {.arena = arena};
        if (cancel_is_set(context->stopping)) return error_cancelled(err);
        if (!take(space_of(context), key_prefix(context), &entries, err)) return false;
        if (!entries.count) return true;
    }
}

bool refusals_look(struct run *run, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (size_t again = 0; again < COUNT_OF(run->rejects.refused); again++) {
        struct entries entries = {.arena = arena};
        if (!peek(refused_space(run->checkpoint, again), STR(""), 1, &entries, err)) return false;
        run->rejects.refused[again] = entries.count > 0;
    }
    return true;
}

static bool reject_entry(struct piece *piece, struct str value) {
    struct head head;
    memcpy(&head, value.data, sizeof head);
    struct refused_row row = {.batch_id = head.batch_id, .sink = value.data + sizeof head};
    row.message = row.sink + strlen(row.sink) + 1;
    row.json = (struct str){row.message + strlen(row.message) + 1, head.json_length};
    const char *provenance = row.json.data + row.json.length;
    row.origin =
        provenance_origin(piece->arena, (struct str){provenance, (size_t)(value.data + value.length - provenance)}, 0);
    return rejects_add_refused(piece, &row);
}

enum claim refusals_claim(struct piece *piece) {
    struct task *task = task_of(piece);
    bool again = task->current == task->run->plan->leftover_rejects;
    struct entries entries = {.arena = piece->arena};
    if (!take(refused_space(task->run->checkpoint, again), STR(""), &entries, piece->err)) return CLAIM_FAILED;
    for (size_t i = 0; i < entries.count; i++)
        if (!reject_entry(piece, entries.items[i].value)) return CLAIM_FAILED;
    return entries.count ? CLAIM_PIECE : CLAIM_END;
}
