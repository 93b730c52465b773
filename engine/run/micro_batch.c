/* Computes one micro-batch: reads, emits, stages and saves. settle.c takes it from there. */
#include "core/base/crash_point.h"
#include "core/os/clock.h"
#include "engine/plan/parts.h"
#include "engine/run/run.h"
#include "engine/run/text_order.h"

#include <poll.h>

bool run_sleep(const struct run *run, int64_t duration_us) {
    struct pollfd stop = {.fd = run->pipeline->stopping.fd, .events = POLLIN};
    int64_t until_us = saturating_add(clock_steady_us(), duration_us);
    for (int64_t left_us = duration_us; left_us > 0 && !cancel_is_set(&run->pipeline->stopping);
         left_us = until_us - clock_steady_us())
        (void)poll(&stop, 1, (int)MIN(left_us / US_PER_MS + 1, INT32_MAX));
    return !cancel_is_set(&run->pipeline->stopping);
}

static int64_t begin(struct run *run, bool final) {
    const struct pipeline *pipeline = run->pipeline;
    int64_t last_id = run->settlement.is_lent ? run->settlement.record.id : checkpoint_last_batch(run->checkpoint).id;
    run->marker = (struct commit_marker){checkpoint_id(run->checkpoint), last_id + 1, random_u64()};
    run->clock_us = clock_wall_us() / US_PER_MS * US_PER_MS;
    rejects_begin(run);
    for (size_t i = 0; i < pipeline->op_count; i++) {
        struct op *op = pipeline->ops[i];
        op->batch_id = run->marker.batch_id;
        op->rows = op->rows_late = 0;
        if (op->type == &sink_op_type) sink_op_begin(run, (struct sink_op *)op);
    }
    return watermarks_begin(run, final);
}

bool scans_read(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->pipeline->source_count; i++) {
        struct scan *scan = run->pipeline->sources[i];
        if (scan->offer.has_data && !(flow_scan(run, scan, err) && learn_from(run, scan, err))) return false;
    }
    return true;
}

bool scans_save(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->pipeline->source_count; i++) {
        const struct scan *scan = run->pipeline->sources[i];
        if (scan->offer.has_data && !scan->source->type->save(scan->source, err)) return blame(&scan->op, err);
    }
    holds_note_read(run);
    return true;
}

static bool finish(struct run *run, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    if (!text_order_judge(pipeline, err)) return false;
    int64_t rows_read = 0;
    for (size_t i = 0; i < pipeline->op_count; i++) {
        struct op *op = pipeline->ops[i];
        bool emits = false;
        if (op->type == &scan_type) rows_read += op->rows;
        if (op->type->finish && !op->type->finish(op, &emits, err)) return false;
        if (emits && !flow_emit(run, op, err)) return false;
        if (emits && op->type->emitted) op->type->emitted(op);
    }
    return limits_judge(run, rows_read, err);
}

static bool stage(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->pipeline->sink_op_count; i++)
        if (!sink_op_stage(run, run->pipeline->sink_ops[i], err)) return false;
    return true;
}

static bool save(struct run *run, bool final, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    for (size_t i = 0; i < pipeline->stateful_count; i++) {
        struct op *op = pipeline->statefuls[i]->op;
        if (!edits_record_types(op, run->checkpoint, run->arena, err)) return false;
        int64_t bound_us = op->type->aggregate && op->mode == MODE_COMPLETE ? NO_WATERMARK : op->evict_us;
        if (!keyed_state_save(op->state, bound_us, err)) return blame(op, err);
    }
    if (!tables_save(run, err) || !scans_save(run, err)) return false;
    watermarks_advance(run);
    return pipeline_store_inferred_schemas(run->pipeline, run->checkpoint, err) && watermarks_save(run, err) &&
           (!final || run_seal(run, err));
}

bool run_seal(struct run *run, struct error *err) {
    run->sealed = true;
    return kv_put_i64(pipeline_space(run->checkpoint), "sealed", 1, err);
}

static struct batch_record record_of(const struct run *run, int64_t planned_us, int64_t watermark_us,
                                     int64_t duration_us) {
    const struct pipeline *pipeline = run->pipeline;
    struct batch_record record = {.id = run->marker.batch_id,
                                  .token = run->marker.token,
                                  .clock_us = planned_us,
                                  .duration_us = duration_us,
                                  .rows_late = run->rejected[REJECT_LATE],
                                  .watermark_us = watermark_us};
    for (size_t i = 0; i < pipeline->source_count; i++) record.rows_in += pipeline->sources[i]->op.rows;
    for (size_t i = 0; i < pipeline->sink_op_count; i++)
        if (!pipeline->sink_ops[i]->op.after_rejects) record.rows_out += pipeline->sink_ops[i]->op.rows;
    for (size_t i = 0; i < REJECT_REASONS; i++)
        if (i != REJECT_LATE) record.rows_rejected += run->rejected[i];
    return record;
}

bool run_micro_batch(struct run *run, bool final, struct error *err) {
    int64_t started_us = clock_steady_us();
    int64_t watermark_us = begin(run, final);
    int64_t planned_us = run->clock_us;
    if (!tables_load(run, err) || !flow_refusals(run, err)) return false;
    if (!run->settlement.is_lent) checkpoint_wal_in_background(run->checkpoint);
    if (!scans_read(run, err) || !settle_earlier(run, err) || !real_time_read_on(run, started_us, err)) return false;
    if (!finish(run, err)) return false;
    CRASH_POINT("batch_computed");
    if (!stage(run, err)) return false;
    CRASH_POINT("batch_staged"); /* Nothing is visible yet: a restart deletes it and plans again. */
    if (!save(run, final, err)) return false;
    struct batch_record record = record_of(run, planned_us, watermark_us, clock_steady_us() - started_us);
    return settle_batch(run, &record, started_us, final, err);
}
