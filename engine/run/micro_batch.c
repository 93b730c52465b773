/*
 * The life of a micro-batch, in order: it is planned, computed, staged, committed, published and released. Until the
 * commit nothing outside weir has seen it, and a restart plans it afresh. After the commit it is never computed again,
 * and a restart publishes what was staged.
 *
 * The pipeline's driver thread directs each phase, and shares the computing with the pool. When overlap.c allows it, a
 * commit thread commits and publishes the batch, while the driver plans the next one and reads its input. The commit
 * thread holds the checkpoint's lock throughout, so nothing of the next batch can get into its transaction. The driver
 * joins that thread before the next batch emits from state or stages anything, so at most one batch is ever committed
 * but not published.
 */
#include "core/base/crash_point.h"
#include "core/time/interval_text.h"
#include "engine/plan/parts.h"
#include "engine/run/run.h"
#include "engine/run/text_order.h"

#define FIRST_RETRY_US (250 * US_PER_MS)
#define LONGEST_RETRY_US (30 * US_PER_SECOND)
/* A finite run gives a sink up after this many attempts. The batch stays pending for the next run. */
#define ATTEMPTS_WHEN_FINITE 6

/* 1. Plan: each source fixes the range that it would read. */

static bool gather_offers(struct run *run, struct offers *offers, struct error *err) {
    *offers = (struct offers){0};
    for (size_t i = 0; i < run->plan->source_count; i++) {
        struct scan *scan = run->plan->sources[i];
        const struct offer *offer = &scan->run->offer;
        if (!scan_offer(scan, run->commit.overlaps, err)) return false;
        offers->has_data |= offer->has_data;
        offers->waiting |= !offer->unreadable && (offer->not_ready || offer->unreachable);
        offers->unreachable |= offer->unreachable || offer->unreadable;
        if (offer->unreadable && !offers->unreadable) offers->unreadable = scan;
        offers->behind |= offer->has_data && offer->lag > 0;
        if (offer->has_data) offers->amount += offer->size + offer->bytes;
        offers->is_large |= offer->has_data && (offer->size >= PACE_LARGE_ROWS || offer->bytes >= PACE_LARGE_BYTES);
    }
    return true;
}

bool batch_plan(struct run *run, struct offers *offers, struct error *err) {
    if (!gather_offers(run, offers, err)) return false;
    /* Only input that is ready is read beside a commit. */
    if (run->commit.overlaps && (!offers->has_data || offers->unreachable) &&
        !(commit_join_and_idle(run, err) && gather_offers(run, offers, err)))
        return false;
    progress_phase(run, offers->unreachable ? PHASE_UNREACHABLE : PHASE_FLOWING);
    unreadable_warn(run, run->plan->sources, run->plan->source_count);
    watermarks_note_offers(run, true);
    if (!offers->has_data) watermarks_advance(run);
    return true;
}

/* 2. Compute: rows go through the operators into the sinks, and then stateful operators emit. */

static struct batch_record begin(struct run *run, bool final) {
    int64_t id = (run->commit.overlaps ? run->commit.record : checkpoint_last_batch(run->checkpoint)).id + 1;
    run->batch.marker = (struct commit_marker){checkpoint_id(run->checkpoint), id, random_u64()};
    batch_read_clock(run);
    rejects_begin(run);
    for (size_t i = 0; i < run->plan->op_count; i++) {
        struct op *op = run->plan->ops[i];
        op->run->batch_id = id;
        op->run->rows = op->run->rows_late = 0;
        op->run->fired_clock_us = INT64_MIN;
        if (op->type == &sink_op_type) sink_op_begin(run, (struct sink_op *)op);
    }
    return (struct batch_record){id, run->batch.marker.token, run->batch.clock_us,
                                 .watermark_us = watermarks_begin(run, final)};
}

bool scans_read(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->source_count; i++) {
        struct scan *scan = run->plan->sources[i];
        if (scan->run->offer.has_data && !(flow_scan(run, scan, err) && infer_schema(run, scan, err))) return false;
    }
    return true;
}

static bool finish_operators(struct run *run, struct error *err) {
    if (!text_order_judge(run->pipeline, err)) return false;
    int64_t rows_read = 0;
    for (size_t i = 0; i < run->plan->op_count; i++) {
        struct op *op = run->plan->ops[i];
        bool emits = false;
        op->run->clock_us = run->batch.clock_us;
        if (op->type == &scan_type) rows_read += op->run->rows;
        if (op->type->finish && !op->type->finish(op, &emits, err)) return false;
        if (emits && !flow_emit(run, op, err)) return false;
        if (emits && op->type->emitted) op->type->emitted(op);
    }
    return limits_judge(run, rows_read, err);
}

/*
 * Rows that sinks refused while publishing the last batch become rejects of this one. Beside a commit they are known
 * only once that has been joined, so they come after the input; otherwise they come first.
 */
static bool compute(struct run *run, int64_t started_us, struct error *err) {
    if (!tables_load(run, err)) return false;
    if (run->commit.overlaps) return scans_read(run, err) && commit_join(run, err) && flow_refusals(run, err);
    if (!flow_refusals(run, err)) return false;
    checkpoint_wal_in_background(run->checkpoint);
    return scans_read(run, err) && real_time_read_on(run, started_us, err);
}

/* 3. Stage: sinks put their output where it is durable but not visible, and all else goes into one open transaction. */

bool scans_save(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->source_count; i++) {
        const struct scan *scan = run->plan->sources[i];
        if (scan->run->offer.has_data && !scan->source->type->save(scan->source, err)) return blame(&scan->op, err);
    }
    holds_note_read(run);
    return true;
}

bool run_seal(struct run *run, struct error *err) {
    run->sealed = true;
    return kv_put_i64(pipeline_space(run->checkpoint), "sealed", 1, err);
}

static bool stage(struct run *run, bool final, struct error *err) {
    const struct plan *plan = run->plan;
    for (size_t i = 0; i < plan->sink_op_count; i++)
        if (!sink_op_stage(run, plan->sink_ops[i], err)) return false;
    CRASH_POINT("batch_staged"); /* Nothing is visible yet: a restart deletes it and plans again. */
    for (size_t i = 0; i < plan->stateful_count; i++) {
        struct op *op = plan->statefuls[i]->op;
        if (!edits_record_types(op, run->checkpoint, run->arena, err)) return false;
        int64_t bound_us = op->type->aggregate && op->mode == MODE_COMPLETE ? NO_WATERMARK : op->run->evict_us;
        if (!keyed_state_save(op->run->state, bound_us, op->run->fired_clock_us, err)) return blame(op, err);
    }
    if (!tables_save(run, err) || !scans_save(run, err)) return false;
    watermarks_advance(run);
    return pipeline_store_inferred_schemas(run->pipeline, run->checkpoint, err) && watermarks_save(run, err) &&
           (!final || run_seal(run, err));
}

/* 4. Commit: offsets, state and the sinks' receipts become durable together. */

/* Copies what is needed of the batch from here on, so that `run->batch` is free for the next one. */
static void prepare_commit(struct run *run, struct batch_record record, int64_t started_us) {
    const struct plan *plan = run->plan;
    record.duration_us = clock_steady_us() - started_us;
    for (size_t i = 0; i < plan->source_count; i++) record.rows_in += plan->sources[i]->op.run->rows;
    for (size_t i = 0; i < plan->sink_op_count; i++)
        if (!plan->sink_ops[i]->op.after_rejects) record.rows_out += plan->sink_ops[i]->op.run->rows;
    for (size_t i = 0; i < REJECT_REASONS; i++)
        *(i == REJECT_LATE ? &record.rows_late : &record.rows_rejected) += run->batch.rejected[i];
    struct arena *arena = arena_new();
    run->commit = (struct commit){arena,
                                  record,
                                  progress_of_batch(run, &record, arena),
                                  rejects_note(run, arena),
                                  rejects_late_note(run, arena),
                                  started_us};
    run->commit.size = MAX(run->batch.size, record.rows_in >= PACE_LARGE_ROWS ? BATCH_LARGE : BATCH_SMALL);
}

static bool commit(struct run *run, struct error *err) {
    /* Abandon the transaction, or a later kv_sync would commit this failed batch. */
    for (size_t i = 0; i < run->plan->sink_op_count; i++)
        if (!sink_op_sync(run->plan->sink_ops[i], err)) return checkpoint_abandon(run->checkpoint, err);
    if (!checkpoint_commit(run->checkpoint, &run->commit.record, err)) return false;
    CRASH_POINT("batch_committed"); /* A restart publishes what was staged. */
    return true;
}

/* 5. Publish: each sink makes its output visible, with the commit marker, and then deletes what it had staged. */

static bool is_last_attempt(const struct run *run) {
    return run->options.available_now && run->commit.attempts == ATTEMPTS_WHEN_FINITE;
}

/* One attempt for each sink that has a pending batch. A transient failure is left in `err`, and sets `retry_at_us`. */
static bool try_publishing(struct run *run, struct error *err) {
    struct commit *pending = &run->commit;
    if (!pending->attempts++) pending->backoff = (struct backoff){FIRST_RETRY_US, LONGEST_RETRY_US};
    int64_t backoff_us = backoff_next_us(&pending->backoff), wait_us = 0;
    for (size_t i = 0; i < run->plan->sink_op_count; i++) {
        struct sink_op *sink_op = run->plan->sink_ops[i];
        struct error failure;
        if (sink_op->run->pending.batch_id < 0) continue;
        if (sink_op_publish(run, sink_op, &failure)) {
            if (!sink_op_release(run, sink_op, err)) return false;
            continue;
        }
        *err = failure;
        if (err->kind != ERR_TRANSIENT) return false;
        int64_t asked_us = sink_op->sink->retry_at_us - clock_steady_us();
        int64_t own_us = asked_us > backoff_us ? (asked_us / US_PER_SECOND + 1) * US_PER_SECOND : backoff_us;
        wait_us = wait_us ? MIN(wait_us, own_us) : own_us;
        if (!is_last_attempt(run))
            report(run->options.reporter, REPORT_WARNING,
                   "%s. The batch is safe and the pipeline waits; trying again in %s", err->message,
                   duration_text(MAX(own_us, pending->backoff.delay_us)).text);
    }
    pending->retry_at_us = wait_us ? clock_steady_us() + wait_us : 0;
    return !wait_us || !is_last_attempt(run);
}

/* Goes on from the commit thread's attempt, if there was one. */
static bool publish(struct run *run, struct error *err) {
    progress_phase(run, PHASE_PUBLISHING);
    do {
        if (run->commit.retry_at_us) {
            pipeline_set_mid_batch(run->pipeline, false);
            if (!run_sleep(run, run->commit.retry_at_us - clock_steady_us())) return error_cancelled(err);
        }
        if (!try_publishing(run, err)) return false;
    } while (run->commit.retry_at_us);
    return true;
}

/* 6. Release: sources may discard or acknowledge their input, and the batch is reported. */

bool publish_and_release(struct run *run, struct error *err) {
    if (!publish(run, err)) return false;
    CRASH_POINT("batch_published");
    if (!refusals_look(run, err)) return false;
    progress_phase(run, PHASE_FLOWING);
    for (size_t i = 0; i < run->plan->source_count; i++)
        if (!scan_release(run->plan->sources[i], err)) return false;
    return true;
}

/* Empties `run->commit`, whether or not the batch has `committed`. */
static bool end_batch(struct run *run, bool committed, struct error *err) {
    struct commit *ended = &run->commit;
    struct reporter *reporter = run->options.reporter;
    bool published = committed && publish_and_release(run, err);
    if (published) {
        ended->progress.duration_us =
            (ended->published_us ? ended->published_us : clock_steady_us()) - ended->started_us;
        pace_charge(&run->pace, ended->started_us, ended->size, ended->cost);
        if (ended->size == BATCH_BACKLOG && ended->record.rows_in < PACE_LARGE_ROWS)
            pace_note_unspaced(&run->pace, ended->started_us, ended->cost);
        reporter->progress(reporter, &ended->progress);
        if (ended->rejects_note) report(reporter, REPORT_WARNING, "%s", ended->rejects_note);
        if (ended->late_note) report(reporter, REPORT_WARNING, "%s", ended->late_note);
    }
    arena_free(ended->arena);
    *ended = (struct commit){0};
    return published;
}

/* Phases 4 and 5 on the commit thread. After a transient failure the driver takes over, since it can wait. */

static void commit_in_background(void *context) {
    struct run *run = context;
    CRASH_POINT("commit_beside_next");
    run->commit.has_failed = !commit(run, &run->commit.failure);
    if (run->commit.has_failed) return;
    progress_commit_phase(run, PHASE_PUBLISHING);
    run->commit.has_failed = !try_publishing(run, &run->commit.failure);
    if (run->commit.retry_at_us) return;
    progress_commit_phase(run, PHASE_FLOWING);
    run->commit.published_us = clock_steady_us();
}

bool commit_join(struct run *run, struct error *err) {
    if (!run->commit.overlaps) return true;
    checkpoint_join_background(run->checkpoint);
    run->commit.overlaps = false;
    if (run->commit.has_failed) *err = run->commit.failure;
    return end_batch(run, !run->commit.has_failed, err);
}

bool commit_join_and_idle(struct run *run, struct error *err) {
    bool joined = commit_join(run, err);
    pipeline_set_mid_batch(run->pipeline, false);
    return joined;
}

/* Phases 2 to 6 of a batch that has been planned. */

bool batch_run(struct run *run, bool final, struct error *err) {
    int64_t started_us = clock_steady_us();
    struct batch_record record = begin(run, final);
    if (!compute(run, started_us, err) || !finish_operators(run, err)) return false;
    CRASH_POINT("batch_computed");
    if (!stage(run, final, err)) return false;
    prepare_commit(run, record, started_us);
    run->commit.overlaps =
        !final && may_overlap(run) && checkpoint_start_background(run->checkpoint, commit_in_background, run);
    if (run->commit.overlaps) return true;
    bool committed = commit(run, err);
    for (size_t i = 0; committed && i < run->pipeline->schema_count; i++) run->pipeline->schemas[i].fresh = false;
    return end_batch(run, committed, err);
}
