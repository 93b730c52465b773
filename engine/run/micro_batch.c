/* One micro-batch: run, commit, publish, release. A committed batch is never computed again. */
#include "core/clock.h"
#include "core/crash_point.h"
#include "core/interval_text.h"
#include "engine/run/parts.h"
#include "engine/run/run.h"

#include <poll.h>

#define FIRST_RETRY_US (250 * US_PER_MS)
#define LONGEST_RETRY_US (30 * US_PER_SECOND)
/* A run that is meant to end gives a sink up after this many tries. The batch stays pending for the next run. */
#define TRIES_WHEN_FINITE 6

bool run_sleep(const struct run *run, int64_t duration_us) {
    struct pollfd stop = {.fd = run->pipeline->stop_fd, .events = POLLIN};
    int64_t until_us = saturating_add(clock_steady_us(), duration_us);
    for (int64_t left_us = duration_us; left_us > 0 && !run->pipeline->stopping; left_us = until_us - clock_steady_us())
        (void)poll(&stop, 1, (int)MIN(left_us / US_PER_MS + 1, INT32_MAX));
    return !run->pipeline->stopping;
}

static int64_t begin(struct run *run, bool final) {
    const struct pipeline *pipeline = run->pipeline;
    run->mark =
        (struct mark){checkpoint_id(run->checkpoint), checkpoint_last_batch(run->checkpoint).id + 1, random_u64()};
    run->clock_us = clock_wall_us() / US_PER_MS * US_PER_MS;
    rejects_begin(run);
    for (size_t i = 0; i < pipeline->op_count; i++) {
        struct op *op = pipeline->ops[i];
        op->batch_id = run->mark.batch_id;
        op->rows = op->rows_late = 0;
        if (op->type == &outlet_type) outlet_begin(run, (struct outlet *)op);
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
    return true;
}

static bool finish(struct run *run, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    int64_t rows_read = 0;
    for (size_t i = 0; i < pipeline->op_count; i++) {
        struct op *op = pipeline->ops[i];
        bool emits = false;
        if (op->type == &scan_type) rows_read += op->rows;
        if (op->type->finish && !op->type->finish(op, &emits, err)) return false;
        if (emits && !flow_emit(run, op, err)) return false;
        if (emits && op->type->emitted) op->type->emitted(op);
    }
    return rejects_judge(run, rows_read, err);
}

static bool stage(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->pipeline->outlet_count; i++)
        if (!outlet_stage(run, run->pipeline->outlets[i], err)) return false;
    return true;
}

static bool save(struct run *run, bool final, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    for (size_t i = 0; i < pipeline->stateful_count; i++) {
        const struct op *op = pipeline->statefuls[i]->op;
        int64_t bound_us = op->type->aggregate && op->mode == MODE_COMPLETE ? NO_WATERMARK : op->evict_us;
        if (!keyed_state_save(op->state, bound_us, err)) return blame(op, err);
    }
    if (!scans_save(run, err)) return false;
    watermarks_advance(run);
    return pipeline_store_lessons(run->pipeline, run->checkpoint, err) && watermarks_save(run, err) &&
           (!final || run_seal(run, err));
}

bool run_seal(struct run *run, struct error *err) {
    run->sealed = true;
    return kv_put_i64(pipeline_space(run->checkpoint), "sealed", 1, err);
}

static struct batch_record record_of(const struct run *run, int64_t planned_us, int64_t watermark_us,
                                     int64_t duration_us) {
    const struct pipeline *pipeline = run->pipeline;
    struct batch_record record = {.id = run->mark.batch_id,
                                  .token = run->mark.token,
                                  .clock_us = planned_us,
                                  .duration_us = duration_us,
                                  .rows_late = run->rejected[REJECT_LATE],
                                  .watermark_us = watermark_us};
    for (size_t i = 0; i < pipeline->source_count; i++) record.rows_in += pipeline->sources[i]->op.rows;
    for (size_t i = 0; i < pipeline->outlet_count; i++)
        if (!pipeline->outlets[i]->op.after_rejects) record.rows_out += pipeline->outlets[i]->op.rows;
    for (size_t i = 0; i < REJECT_REASONS; i++)
        if (i != REJECT_LATE) record.rows_rejected += run->rejected[i];
    return record;
}

/*
 * Tries each sink that has a pending batch. When one fails in a way that can pass, `*wait_us` is how long to wait, at
 * least `backoff_us`, and `err` says how it failed; otherwise it is 0.
 */
static bool publish_pending(struct run *run, int64_t backoff_us, bool last_try, int64_t *wait_us, struct error *err) {
    *wait_us = 0;
    for (size_t i = 0; i < run->pipeline->outlet_count; i++) {
        struct outlet *outlet = run->pipeline->outlets[i];
        struct error failure;
        if (outlet->pending.batch_id < 0) continue;
        if (outlet_publish(outlet, &failure)) {
            if (!outlet_note_published(run, outlet, err)) return false;
            continue;
        }
        *err = failure;
        if (err->kind != ERR_TRANSIENT) return false;
        int64_t asked_us = outlet->sink->retry_at_us - clock_steady_us();
        int64_t own_us = asked_us > backoff_us ? (asked_us / US_PER_SECOND + 1) * US_PER_SECOND : backoff_us;
        *wait_us = *wait_us ? MIN(*wait_us, own_us) : own_us;
        if (!last_try)
            report(run->options.reporter, REPORT_WARNING,
                   "%s. The batch is safe and the pipeline waits; trying again in %s", err->message,
                   duration_text(own_us).text);
    }
    return true;
}

bool publish_and_release(struct run *run, struct error *err) {
    int64_t backoff_us = FIRST_RETRY_US;
    progress_phase(run, PHASE_PUBLISHING);
    for (int tries = 1;; tries++, backoff_us = MIN(2 * backoff_us, LONGEST_RETRY_US)) {
        bool last_try = run->options.available_now && tries == TRIES_WHEN_FINITE;
        int64_t wait_us;
        if (!publish_pending(run, backoff_us, last_try, &wait_us, err)) return false;
        if (!wait_us) break;
        if (last_try) return false;
        pipeline_set_mid_batch(run->pipeline, false);
        if (!run_sleep(run, wait_us)) return error_cancelled(err);
    }
    CRASH_POINT("batch_published");
    if (!refusals_look(run, err)) return false;
    progress_phase(run, PHASE_FLOWING);
    for (size_t i = 0; i < run->pipeline->source_count; i++) {
        const struct scan *scan = run->pipeline->sources[i];
        if (scan->source->type->release && !scan->source->type->release(scan->source, err))
            return blame(&scan->op, err);
    }
    return true;
}

bool run_micro_batch(struct run *run, bool final, struct error *err) {
    int64_t started_us = clock_steady_us();
    int64_t watermark_us = begin(run, final);
    int64_t planned_us = run->clock_us;
    if (!tables_load(run, err) || !flow_refusals(run, err)) return false;
    if (!scans_read(run, err) || !real_time_read_on(run, started_us, err)) return false;
    if (!finish(run, err)) return false;
    CRASH_POINT("batch_computed");
    if (!stage(run, err)) return false;
    CRASH_POINT("batch_staged"); /* Nothing is visible yet: a restart deletes it and plans again. */
    if (!save(run, final, err)) return false;
    struct batch_record record = record_of(run, planned_us, watermark_us, clock_steady_us() - started_us);
    if (!checkpoint_commit(run->checkpoint, &record, err)) return false;
    CRASH_POINT("batch_committed"); /* A restart publishes what was staged. */
    for (size_t i = 0; i < run->pipeline->lesson_count; i++) run->pipeline->lessons[i].fresh = false;
    if (!publish_and_release(run, err)) return false;
    progress_published(run, &record, clock_steady_us() - started_us);
    rejects_report(run);
    return true;
}
