/* The sink operator: it hands rows to a sink, and records which batch is pending and which is published. */
#include "config/size_text.h"
#include "core/base/crash_point.h"
#include "core/data/row_size.h"
#include "engine/plan/parts.h"
#include "engine/rescue/twins.h"
#include "engine/run/task.h"
#include "engine/sink_memory.h"

/* The pending batch's sink_tally, in the engine's records of the sink. */
#define PENDING_ROWS_KEY "pending rows"
#define PENDING_REJECTED_KEY "pending rejects"

static void sink_op_prune(struct op *op, struct arena *arena) {
    for (size_t i = 0; i < op->schema->field_count; i++) op->needed[i] = !op->traits[i].hidden;
    op_prune_passing(op, arena);
}

static const struct batch *given_columns(const struct sink_op *sink_op, struct arena *arena,
                                         const struct batch *batch) {
    const struct op *op = &sink_op->op;
    struct batch *out = batch_reshape(arena, batch, sink_op->twins ? sink_op->twins->given : sink_op->sink_schema);
    size_t count = 0;
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (op->needed[i]) out->columns[count++] = batch->columns[i];
    if (sink_op->adds_batch_id) {
        out->columns[count] = column_new(arena, type_of(TYPE_BIGINT), batch->size);
        FOR_EACH_ROW (row, batch->selection) column_set_i64(out->columns[count], row, op->run->batch_id);
    }
    return out;
}

static bool append_chunk(struct op *op, struct piece *piece, void *chunk) {
    struct sink *sink = ((struct sink_op *)op)->sink;
    return sink->type->append(sink, chunk, piece->err) || blame(op, piece->err);
}

/*
 * Chunks usually wait in the piece until it has run. A piece that would grow large with them, through long rows or many
 * sinks, waits for its turn instead, and appends each at once.
 */
static bool reclaim(struct op *op, struct piece *piece, size_t arena_mark) {
    if (arena_used(piece->arena) < budget_share(8, SIZE_MAX)) return true;
    if (!piece_keep_going(piece) || !drain_in_order(op, piece, false, append_chunk)) return false;
    arena_rewind(piece->arena, arena_mark);
    return true;
}

static bool encode_rows(struct sink_op *sink_op, struct piece *piece, const struct batch *batch) {
    void *chunk = NULL;
    size_t mark = arena_used(piece->arena);
    if (!sink_op->sink->type->encode(sink_op->sink, piece, batch, &chunk)) return blame(&sink_op->op, piece->err);
    if (chunk != &sink_wants_halves) {
        op_defer(&sink_op->op, piece, chunk);
        return true;
    }
    arena_rewind(piece->arena, mark);
    struct selection rows = batch->selection;
    for (uint32_t first = 0, count = (rows.count + 1) / 2; first < rows.count;
         first += count, count = rows.count - first)
        if (!encode_rows(sink_op, piece,
                         batch_of_rows(piece->arena, batch, (struct selection){rows.rows + first, count})) ||
            !reclaim(&sink_op->op, piece, mark))
            return false;
    return true;
}

static void reject_too_large(struct piece *piece, const struct batch *batch, size_t size) {
    piece_reject_row(piece, batch, batch->selection.rows[0], REJECT_SINK,
                     arena_printf(piece->arena,
                                  "the row takes %s, which is more than half of memory_limit (%s); raise that, or make "
                                  "the row smaller",
                                  size_text((int64_t)size).text,
                                  size_text((int64_t)budget_limit(budget_current())).text));
}

static bool encode_slice(struct sink_op *sink_op, struct piece *piece, const struct batch *rows, size_t size) {
    const int64_t *refused = task_of(piece)->reject_counts;
    int64_t refused_before = refused[REJECT_SINK], failed_before = refused[REJECT_ERROR];
    if (size > budget_largest_item() && !sink_op->op.after_rejects)
        reject_too_large(piece, rows, size);
    else if (!encode_rows(sink_op, piece, sink_op->twins ? fit_or_reject(sink_op->twins->fit, piece, rows) : rows))
        return false;
    sink_op->run->refused_early += refused[REJECT_SINK] - refused_before;
    sink_op->op.run->rows +=
        rows->selection.count - (refused[REJECT_SINK] - refused_before) - (refused[REJECT_ERROR] - failed_before);
    return true;
}

static bool sink_op_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    struct sink_op *sink_op = (struct sink_op *)op;
    if (sink_op->run->sits_out) return true;
    batch = given_columns(sink_op, piece->arena, batch);
    size_t mark = arena_used(piece->arena), size;
    for (struct selection rest = batch->selection; rest.count;) {
        struct selection slice = rows_take_slice(batch, &rest, sink_slice_bytes(), &size);
        if (!encode_slice(sink_op, piece, batch_narrow(piece->arena, batch, slice), size) || !reclaim(op, piece, mark))
            return false;
    }
    return true;
}

static bool sink_op_drain(struct op *op, struct piece *piece, bool last) {
    return drain_in_order(op, piece, last, append_chunk);
}

const struct op_type sink_op_type = {
    .name = "sink",
    .prune = sink_op_prune,
    .push = sink_op_push,
    .drain = sink_op_drain,
};

bool sink_op_open(struct run *run, struct sink_op *sink_op, struct error *err) {
    if (!sink_markers_load(sink_op->op.run->records, &sink_op->run->published, &sink_op->run->pending,
                           &sink_op->run->receipt, err))
        return false;
    sink_op->run->max_rejects = &run->pipeline->settings.max_rejects;
    sink_op->run->tally = (struct sink_tally){0};
    if (!kv_get_i64(sink_op->op.run->records, PENDING_ROWS_KEY, &sink_op->run->tally.rows, err) ||
        !kv_get_i64(sink_op->op.run->records, PENDING_REJECTED_KEY, &sink_op->run->tally.rejected, err))
        return false;
    sink_op->run->context = connector_context(run, &sink_op->op);
    sink_op->run->context.sink_op = sink_op;
    /* All sinks share a quarter. The rejects folder holds too little to count. */
    sink_op->run->context.room =
        (struct room){4 * MAX(run->plan->sink_op_count - 1, 1), sink_op->run->context.checkpoint_path};
    if (sink_op->twins) rescuer_open(sink_op->twins->rescuer, &sink_op->run->context);
    int64_t reset = 0;
    if (!kv_get_i64(sink_op->run->context.kv, SINK_RESET_KEY, &reset, err)) return false;
    struct sink_recovery recovery = {sink_op->run->published, sink_op->run->pending,
                                     buffer_str(&sink_op->run->receipt)};
    sink_op->run->was_reset = reset;
    sink_op->run->opened = true;
    return sink_op->sink->type->open(sink_op->sink, &sink_op->run->context, &recovery, err) || blame(&sink_op->op, err);
}

void sink_op_close(struct sink_op *sink_op) {
    if (sink_op->run->opened) sink_op->sink->type->close(sink_op->sink);
    sink_op->run->opened = false;
    buffer_free(&sink_op->run->receipt);
}

static bool save_markers(const struct sink_op *sink_op, struct error *err) {
    return sink_markers_save(sink_op->op.run->records, sink_op->run->published, sink_op->run->pending,
                             buffer_str(&sink_op->run->receipt), err);
}

/*
 * A sink in complete mode sits out a batch that has only refused rows. Otherwise it would get its whole result again,
 * refuse the same rows, and cause another such batch for ever.
 */
void sink_op_begin(const struct run *run, struct sink_op *sink_op) {
    bool only_refusals = refusals_wait(run);
    sink_op->run->refused_early = 0;
    for (size_t i = 0; i < run->plan->source_count; i++) only_refusals &= !run->plan->sources[i]->run->offer.has_data;
    sink_op->run->sits_out =
        only_refusals && sink_op->op.mode == MODE_COMPLETE && !(sink_op->op.after_rejects && run->rejects.refused[0]);
    if (!sink_op->run->sits_out) sink_op->sink->type->begin(sink_op->sink, run->batch.marker);
}

bool sink_op_stage(struct run *run, struct sink_op *sink_op, struct error *err) {
    if (sink_op->run->sits_out) return true;
    if (!sink_op->sink->type->stage(sink_op->sink, &sink_op->run->receipt, err)) return blame(&sink_op->op, err);
    if (!sink_op->run->receipt.length) return true;
    sink_op->run->pending = run->batch.marker;
    return kv_put_i64(sink_op->op.run->records, PENDING_ROWS_KEY, sink_op->run->tally.rows, err) &&
           kv_put_i64(sink_op->op.run->records, PENDING_REJECTED_KEY, sink_op->run->tally.rejected, err) &&
           save_markers(sink_op, err);
}

bool sink_op_sync(struct sink_op *sink_op, struct error *err) {
    struct sink *sink = sink_op->sink;
    return !sink->type->sync || sink_op->run->pending.batch_id < 0 ||
           sink->type->sync(sink, sink_op->run->pending, buffer_str(&sink_op->run->receipt), err) ||
           blame(&sink_op->op, err);
}

bool sink_op_publish(struct run *run, struct sink_op *sink_op, struct error *err) {
    struct sink *sink = sink_op->sink;
    sink_op->run->refused_late = 0;
    sink->catches_up = run->commit.size == BATCH_BACKLOG;
    sink->cost = (struct batch_cost){0};
    if (!sink->type->publish(sink, sink_op->run->pending, buffer_str(&sink_op->run->receipt), err))
        return blame(&sink_op->op, err);
    run->commit.cost.files += sink->cost.files;
    run->commit.cost.rewritten_bytes += sink->cost.rewritten_bytes;
    CRASH_POINT("sink_published"); /* The checkpoint does not know yet, so a restart asks again. */
    return true;
}

bool sink_op_release(struct run *run, struct sink_op *sink_op, struct error *err) {
    sink_op->run->published = sink_op->run->pending;
    sink_op->run->pending.batch_id = -1;
    buffer_free(&sink_op->run->receipt);
    if (!save_markers(sink_op, err) || !checkpoint_flush(run->checkpoint, err)) return false;
    struct sink *sink = sink_op->sink;
    return !sink->type->release || sink->type->release(sink, sink_op->run->published, err) || blame(&sink_op->op, err);
}

int64_t sinks_tend(const struct run *run) {
    int64_t next_us = WAIT_FOREVER;
    for (size_t i = 0; i < run->plan->sink_op_count && !run->commit.overlaps; i++) {
        struct sink *sink = run->plan->sink_ops[i]->sink;
        int64_t own_us = sink->type->tend ? sink->type->tend(sink) : WAIT_FOREVER;
        next_us = MIN(next_us, own_us);
    }
    return next_us;
}
