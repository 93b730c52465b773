/*
 * `trigger: real_time`. A batch stays open and is read in rounds, each of whatever the sources have by then. Between
 * rounds their positions go into the checkpoint's open transaction, so the commit is that of any other batch.
 */
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "engine/run/run.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

/* Aggregates emit when a batch closes, so updates that somebody is waiting for close one this often. */
#define UPDATE_GAP_US (100 * US_PER_MS)
/* Half of what the daemon allows for a stop. */
#define STOP_GRACE_MS 2500

static void *time_grace(void *context) {
    struct run *run = context;
    struct pollfd ended_or_stopped[] = {{.fd = run->grace.ended_fd, .events = POLLIN},
                                        {.fd = run->pipeline->stopping.fd, .events = POLLIN}};
    while (poll(ended_or_stopped, 2, -1) < 0 && errno == EINTR) continue;
    while (poll(ended_or_stopped, 1, STOP_GRACE_MS) < 0 && errno == EINTR) continue;
    cancel_set(&run->grace.over);
    return NULL;
}

bool real_time_open(struct run *run, struct error *err) {
    if (!run->real_time) return true;
    run->grace.ended_fd = eventfd(0, EFD_CLOEXEC);
    if (run->grace.ended_fd < 0) return error_system(err, errno, "cannot make an event descriptor");
    int failure = pthread_create(&run->grace.thread, NULL, time_grace, run);
    run->grace.started = !failure;
    if (failure) fd_close(&run->grace.ended_fd);
    return !failure || error_system(err, failure, "cannot start a thread");
}

void real_time_close(struct run *run) {
    if (!run->grace.started) return;
    (void)eventfd_write(run->grace.ended_fd, 1);
    pthread_join(run->grace.thread, NULL);
    fd_close(&run->grace.ended_fd);
}

const struct cancel *run_cancelled(const struct run *run) {
    return run->real_time ? &run->grace.over : &run->pipeline->stopping;
}

bool real_time_applies(const struct run *run) {
    for (size_t i = 0; i < run->pipeline->source_count; i++)
        if (!(run->pipeline->sources[i]->source->type->capabilities & SOURCE_PLANS_AHEAD)) return false;
    return run->real_time;
}

bool real_time_awaits_updates(const struct pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->sink_op_count; i++) {
        const struct sink_op *sink_op = pipeline->sink_ops[i];
        if (sink_op->sink->eager && sink_op->op.after_aggregate && sink_op->op.mode == MODE_UPDATE) return true;
    }
    return false;
}

static int64_t closing_time_us(const struct run *run, int64_t opened_us) {
    int64_t close_us = saturating_add(opened_us, run->pipeline->settings.checkpoint_interval_us);
    if (!real_time_awaits_updates(run->pipeline)) return close_us;
    return MIN(close_us, run->closed_us + (run->paced ? PACE_US : UPDATE_GAP_US));
}

static bool any_offered(const struct pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->source_count; i++)
        if (pipeline->sources[i]->offer.has_data) return true;
    return false;
}

/* A backlog is read in ordinary batches, and a sink that cannot keep up is waited for after the commit. */
static bool is_behind(const struct pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->source_count; i++)
        if (pipeline->sources[i]->offer.has_data && pipeline->sources[i]->offer.lag > 0) return true;
    for (size_t i = 0; i < pipeline->sink_op_count; i++)
        if (pipeline->sink_ops[i]->sink->backed_up) return true;
    return false;
}

static bool end_round(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->pipeline->sink_op_count; i++) {
        const struct sink_op *sink_op = run->pipeline->sink_ops[i];
        struct sink *sink = sink_op->sink;
        if (sink->type->end_round && !sink->type->end_round(sink, err)) return blame(&sink_op->op, err);
    }
    return scans_save(run, err);
}

static bool extend_offers(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->pipeline->source_count; i++)
        if (!scan_offer_more(run->pipeline->sources[i], err)) return false;
    watermarks_note_offers(run, false);
    run->clock_us = clock_wall_us() / US_PER_MS * US_PER_MS;
    return true;
}

bool real_time_read_on(struct run *run, int64_t opened_us, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    if (!real_time_applies(run) || !any_offered(pipeline)) return true;
    checkpoint_hold(run->checkpoint);
    int64_t close_us = closing_time_us(run, opened_us);
    for (int64_t left_us;
         (left_us = close_us - clock_steady_us()) > 0 && !cancel_is_set(&pipeline->stopping) && !is_behind(pipeline);) {
        if (!any_offered(pipeline))
            scans_wait(run, pipeline->sources, pipeline->source_count, MIN(left_us, watermarks_next_look_us(run)));
        else if (!end_round(run, err))
            return false;
        if (!extend_offers(run, err) || !scans_read(run, err)) return false;
    }
    run->closed_us = clock_steady_us();
    return true;
}
