/*
 * Commits, publishes and releases a batch; a committed batch is never computed again. With a backlog, another thread
 * does the waiting for the disk while the next batch is read. It has the checkpoint to itself meanwhile.
 */
#include "core/base/crash_point.h"
#include "core/time/interval_text.h"
#include "engine/run/run.h"

#define FIRST_RETRY_US (250 * US_PER_MS)
#define LONGEST_RETRY_US (30 * US_PER_SECOND)
/* A run that is meant to end gives a sink up after this many tries. The batch stays pending for the next run. */
#define TRIES_WHEN_FINITE 6
/* A batch that is this small would be read long before the commit beside it has ended. */
#define FEWEST_ROWS_TO_OVERLAP 1000

/*
 * Tries each sink that has a pending batch. When one fails in a way that can pass, `*wait_us` is how long to wait, at
 * least `backoff_us`, and `err` says how it failed; otherwise it is 0.
 */
static bool publish_pending(struct run *run, int64_t backoff_us, bool last_try, int64_t *wait_us, struct error *err) {
    *wait_us = 0;
    for (size_t i = 0; i < run->pipeline->sink_op_count; i++) {
        struct sink_op *sink_op = run->pipeline->sink_ops[i];
        struct error failure;
        if (sink_op->pending.batch_id < 0) continue;
        if (sink_op_publish(sink_op, &failure)) {
            if (!sink_op_note_published(run, sink_op, err)) return false;
            continue;
        }
        *err = failure;
        if (err->kind != ERR_TRANSIENT) return false;
        int64_t asked_us = sink_op->sink->retry_at_us - clock_steady_us();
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

static bool commit(struct run *run, struct error *err) {
    /* A source that is planning the next batch may flush, which must not commit output that is not on the disk. */
    for (size_t i = 0; i < run->pipeline->sink_op_count; i++)
        if (!sink_op_sync(run->pipeline->sink_ops[i], err)) return checkpoint_abandon(run->checkpoint, err);
    if (!checkpoint_commit(run->checkpoint, &run->settlement.record, err)) return false;
    CRASH_POINT("batch_committed"); /* A restart publishes what was staged. */
    return true;
}

/* On the borrowing thread. A sink that may yet recover is left to the driver, which can wait and say so. */
static void commit_and_publish(void *context) {
    struct run *run = context;
    struct settlement *settlement = &run->settlement;
    int64_t wait_us = 0;
    CRASH_POINT("commit_beside_next");
    settlement->has_failed = !commit(run, &settlement->failure) ||
                             !publish_pending(run, FIRST_RETRY_US, true, &wait_us, &settlement->failure);
    if (!wait_us) settlement->published_us = clock_steady_us();
}

/* A table that reads the sink's folder has to see each batch in the next. */
static bool lets_next_begin(const struct pipeline *pipeline, const struct sink *sink) {
    for (size_t i = 0; sink->local_path && i < pipeline->table_count; i++) {
        const char *folder = pipeline->tables[i]->source->local_path;
        if (folder && strncmp(folder, sink->local_path, MIN(strlen(folder), strlen(sink->local_path))) == 0)
            return false;
    }
    return sink->type->capabilities & SINK_OVERLAPS;
}

static bool may_overlap(const struct run *run) {
    const struct pipeline *pipeline = run->pipeline;
    bool waits = !run->options.available_now && pipeline->settings.trigger == TRIGGER_INTERVAL;
    if (run->real_time || waits || pipeline->winding_down || refusals_wait(run) ||
        run->settlement.record.rows_in < FEWEST_ROWS_TO_OVERLAP)
        return false;
    if (run->rejects_bytes >= pipeline->settings.rejects_limit) return false; /* The next batch measures the folder. */
    if (pipeline_fresh_inferred_schema(pipeline)) return false;
    for (size_t i = 0; i < pipeline->sink_op_count; i++)
        if (!lets_next_begin(pipeline, pipeline->sink_ops[i]->sink)) return false;
    bool is_behind = false;
    for (size_t i = 0; i < pipeline->source_count; i++) {
        const struct scan *scan = pipeline->sources[i];
        if (!(scan->source->type->capabilities & SOURCE_PLANS_AHEAD)) return false;
        is_behind |= scan->offer.has_data && scan->offer.lag > 0;
    }
    return is_behind;
}

/* Ends the settlement, whether or not the batch has `committed`. */
static bool conclude(struct run *run, bool committed, struct error *err) {
    struct settlement *settlement = &run->settlement;
    struct reporter *reporter = run->options.reporter;
    bool published = committed && publish_and_release(run, err);
    if (published) {
        int64_t ended_us = settlement->published_us ? settlement->published_us : clock_steady_us();
        settlement->progress.duration_us = ended_us - settlement->started_us;
        reporter->progress(reporter, &settlement->progress);
        if (settlement->rejects_note) report(reporter, REPORT_WARNING, "%s", settlement->rejects_note);
        if (settlement->late_note) report(reporter, REPORT_WARNING, "%s", settlement->late_note);
    }
    arena_free(settlement->arena);
    *settlement = (struct settlement){0};
    return published;
}

bool settle_batch(struct run *run, const struct batch_record *record, int64_t started_us, bool final,
                  struct error *err) {
    struct arena *arena = arena_new();
    run->settlement = (struct settlement){arena,
                                          *record,
                                          progress_of_batch(run, record, arena),
                                          rejects_note(run, arena),
                                          rejects_late_note(run, arena),
                                          started_us};
    run->settlement.is_lent = !final && may_overlap(run) && checkpoint_lend(run->checkpoint, commit_and_publish, run);
    if (run->settlement.is_lent) return true;
    bool committed = commit(run, err);
    for (size_t i = 0; committed && i < run->pipeline->lesson_count; i++) run->pipeline->lessons[i].fresh = false;
    return conclude(run, committed, err);
}

bool settle_earlier(struct run *run, struct error *err) {
    if (!run->settlement.is_lent) return true;
    checkpoint_take_back(run->checkpoint);
    if (run->settlement.has_failed) *err = run->settlement.failure;
    return conclude(run, !run->settlement.has_failed, err);
}
