/* The engine's side of a sink: it hands rows over, and keeps the record of what is pending and what is published. */
#include "core/base/crash_point.h"
#include "engine/rescue/twins.h"
#include "engine/plan/parts.h"
#include "engine/run/task.h"

/* In a sink's marks: its tally of the pending batch. */
#define PENDING_ROWS_KEY "pending rows"
#define PENDING_REJECTED_KEY "pending rejects"

static void outlet_prune(struct op *op, struct arena *arena) {
    for (size_t i = 0; i < op->schema->field_count; i++) op->needed[i] = !op->traits[i].hidden;
    op_prune_passing(op, arena);
}

static bool outlet_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    struct outlet *outlet = (struct outlet *)op;
    if (outlet->sits_out) return true;
    struct batch *out = batch_reshape(piece->arena, batch, outlet->twins ? outlet->twins->given : outlet->sink_schema);
    size_t count = 0;
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (op->needed[i]) out->columns[count++] = batch->columns[i];
    if (outlet->adds_batch_id) {
        out->columns[count] = column_new(piece->arena, type_of(TYPE_BIGINT), batch->size);
        FOR_EACH_ROW (row, batch->selection) column_set_i64(out->columns[count], row, op->batch_id);
    }

    const int64_t *refused = task_of(piece)->reject_counts;
    int64_t refused_before = refused[REJECT_SINK], failed_before = refused[REJECT_ERROR];
    void *part = NULL;
    const struct batch *rows = outlet->twins ? fit_or_reject(outlet->twins->fit, piece, out) : out;
    if (!outlet->sink->type->encode(outlet->sink, piece, rows, &part)) return blame(op, piece->err);
    outlet->refused_early += refused[REJECT_SINK] - refused_before;
    op->rows +=
        batch->selection.count - (refused[REJECT_SINK] - refused_before) - (refused[REJECT_ERROR] - failed_before);
    op_defer(op, piece, part);
    return true;
}

static bool append_part(struct op *op, struct piece *piece, void *part) {
    struct sink *sink = ((struct outlet *)op)->sink;
    return sink->type->append(sink, part, piece->err) || blame(op, piece->err);
}

static bool outlet_drain(struct op *op, struct piece *piece, bool last) {
    return drain_in_order(op, piece, last, append_part);
}

const struct op_type outlet_type = {
    .name = "sink",
    .prune = outlet_prune,
    .push = outlet_push,
    .drain = outlet_drain,
};

bool outlet_open(struct run *run, struct outlet *outlet, struct error *err) {
    if (!sink_marks_load(outlet->op.marks, &outlet->published, &outlet->pending, &outlet->receipt, err)) return false;
    outlet->max_rejects = &run->pipeline->settings.max_rejects;
    outlet->tally = (struct sink_tally){0};
    if (!kv_get_i64(outlet->op.marks, PENDING_ROWS_KEY, &outlet->tally.rows, err) ||
        !kv_get_i64(outlet->op.marks, PENDING_REJECTED_KEY, &outlet->tally.rejected, err))
        return false;
    outlet->context = connector_context(run, &outlet->op);
    outlet->context.outlet = outlet;
    if (outlet->twins) rescuer_open(outlet->twins->rescuer, &outlet->context);
    int64_t reset = 0;
    if (!kv_get_i64(outlet->context.kv, SINK_RESET_KEY, &reset, err)) return false;
    struct sink_recovery recovery = {outlet->published, outlet->pending, buffer_str(&outlet->receipt),
                                     .was_reset = reset && outlet->published.batch_id < 0};
    outlet->opened = true;
    return outlet->sink->type->open(outlet->sink, &outlet->context, &recovery, err) || blame(&outlet->op, err);
}

void outlet_close(struct outlet *outlet) {
    if (outlet->opened) outlet->sink->type->close(outlet->sink);
    outlet->opened = false;
    buffer_free(&outlet->receipt);
}

static bool save_marks(const struct outlet *outlet, struct error *err) {
    return sink_marks_save(outlet->op.marks, outlet->published, outlet->pending, buffer_str(&outlet->receipt), err);
}

/* A batch that only carries refusals gives no complete result again, or the same rows would be refused for ever. */
void outlet_begin(const struct run *run, struct outlet *outlet) {
    bool only_refusals = refusals_wait(run);
    outlet->refused_early = 0;
    for (size_t i = 0; i < run->pipeline->source_count; i++)
        only_refusals &= !run->pipeline->sources[i]->offer.has_data;
    outlet->sits_out =
        only_refusals && outlet->op.mode == MODE_COMPLETE && !(outlet->op.after_rejects && run->refused[0]);
    if (!outlet->sits_out) outlet->sink->type->begin(outlet->sink, run->mark);
}

bool outlet_stage(struct run *run, struct outlet *outlet, struct error *err) {
    if (outlet->sits_out) return true;
    if (!outlet->sink->type->stage(outlet->sink, &outlet->receipt, err)) return blame(&outlet->op, err);
    if (!outlet->receipt.length) return true;
    outlet->pending = run->mark;
    return kv_put_i64(outlet->op.marks, PENDING_ROWS_KEY, outlet->tally.rows, err) &&
           kv_put_i64(outlet->op.marks, PENDING_REJECTED_KEY, outlet->tally.rejected, err) && save_marks(outlet, err);
}

bool outlet_secure(struct outlet *outlet, struct error *err) {
    struct sink *sink = outlet->sink;
    return !sink->type->secure || outlet->pending.batch_id < 0 ||
           sink->type->secure(sink, outlet->pending, buffer_str(&outlet->receipt), err) || blame(&outlet->op, err);
}

bool outlet_publish(struct outlet *outlet, struct error *err) {
    outlet->refused_late = 0;
    if (!outlet->sink->type->publish(outlet->sink, outlet->pending, buffer_str(&outlet->receipt), err))
        return blame(&outlet->op, err);
    CRASH_POINT("sink_published"); /* The checkpoint does not know yet, so a restart asks again. */
    return true;
}

bool outlet_note_published(struct run *run, struct outlet *outlet, struct error *err) {
    outlet->published = outlet->pending;
    outlet->pending.batch_id = -1;
    buffer_free(&outlet->receipt);
    return save_marks(outlet, err) && checkpoint_flush(run->checkpoint, err);
}
