/*
 * `trigger: real_time`. A batch stays open and is read in rounds, each of whatever the sources have by then. Between
 * rounds their positions go into the checkpoint's open transaction, so the commit is that of any other batch.
 */
#include "engine/run/run.h"

/* Aggregates emit only when a batch closes, so if an eager sink takes their updates, batches close this often. */
#define UPDATE_GAP_US (100 * US_PER_MS)
#define UPDATE_GAP_BESIDE_FILES_US US_PER_SECOND
/* Half of what the daemon allows for a stop. */
#define STOP_GRACE_US (2500 * US_PER_MS)

static void time_grace(struct background_call *call) {
    struct grace *grace = (struct grace *)call;
    wait_poll(&grace->run_ended, &(struct pollfd){grace->stop_fd, POLLIN}, 1, WAIT_FOREVER);
    wait_sleep(&grace->run_ended, STOP_GRACE_US);
    cancel_set(&grace->over);
}

bool real_time_open(struct run *run, struct error *err) {
    if (!run->real_time) return true;
    run->grace = (struct grace){{time_grace}, run->pipeline->stop.token.fd};
    if (!cancel_open(&run->grace.run_ended, err)) return false;
    background_start(&run->grace.call, false);
    return true;
}

void real_time_close(struct run *run) {
    cancel_set(&run->grace.run_ended);
    background_withdraw(&run->grace.call);
    cancel_close(&run->grace.run_ended);
}

const struct cancel *run_cancelled(const struct run *run) {
    return run->real_time ? &run->grace.over : &run->pipeline->stop.token;
}

bool real_time_applies(const struct run *run) { return run->real_time && sources_plan_ahead(run->plan); }

bool real_time_awaits_updates(const struct pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->plan->sink_op_count; i++) {
        const struct sink_op *sink_op = pipeline->plan->sink_ops[i];
        if (sink_op->sink->eager && sink_op->op.after_aggregate && sink_op->op.mode == MODE_UPDATE) return true;
    }
    return false;
}

static bool writes_files(const struct plan *plan) {
    for (size_t i = 0; i < plan->sink_op_count; i++)
        if (plan->sink_ops[i] != plan->rejects_folder && (plan->sink_ops[i]->sink->type->capabilities & SINK_PACED))
            return true;
    return false;
}

static int64_t closing_time_us(const struct run *run, int64_t opened_us) {
    int64_t close_us = saturating_add(opened_us, run->pipeline->settings.checkpoint_interval_us);
    if (!real_time_awaits_updates(run->pipeline)) return close_us;
    return MIN(close_us, run->times.closed_us + (writes_files(run->plan) ? UPDATE_GAP_BESIDE_FILES_US : UPDATE_GAP_US));
}

static bool any_offered(const struct plan *plan) {
    for (size_t i = 0; i < plan->source_count; i++)
        if (plan->sources[i]->run->offer.has_data) return true;
    return false;
}

/*
 * Whether to close the batch now: a backlog is read in ordinary batches, and a slow sink is waited for after the
 * commit.
 */
static bool is_behind(const struct plan *plan) {
    for (size_t i = 0; i < plan->sink_op_count; i++)
        if (plan->sink_ops[i]->sink->backed_up) return true;
    return has_backlog(plan);
}

static bool end_round(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->sink_op_count; i++) {
        const struct sink_op *sink_op = run->plan->sink_ops[i];
        struct sink *sink = sink_op->sink;
        if (sink->type->end_round && !sink->type->end_round(sink, err)) return blame(&sink_op->op, err);
    }
    return scans_save(run, err);
}

static bool extend_offers(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->source_count; i++)
        if (!scan_offer(run->plan->sources[i], true, err)) return false;
    watermarks_note_offers(run, false);
    batch_read_clock(run);
    return true;
}

bool real_time_read_on(struct run *run, int64_t opened_us, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    if (!real_time_applies(run) || !any_offered(pipeline->plan)) return true;
    checkpoint_defer_flushes(run->checkpoint);
    int64_t close_us = closing_time_us(run, opened_us);
    for (int64_t left_us; (left_us = close_us - clock_steady_us()) > 0 && !cancel_is_set(&pipeline->stop.token) &&
                          !is_behind(pipeline->plan);) {
        /* The batch is meant to stay open, so only a round can take too long. */
        progress_busy(run, any_offered(pipeline->plan));
        if (!any_offered(pipeline->plan))
            scans_wait(run, pipeline->plan->sources, pipeline->plan->source_count,
                       MIN(left_us, watermarks_next_look_us(run)));
        else if (!end_round(run, err))
            return false;
        progress_busy(run, true);
        if (!extend_offers(run, err) || !scans_read(run, err)) return false;
    }
    run->times.closed_us = clock_steady_us();
    return true;
}
