#include "daemon/service/progress_log/progress_log.h"

#include "config/size_text.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "daemon/service/log.h"
#include "daemon/service/progress_log/batch_log.h"
#include "daemon/service/progress_log/repeats.h"
#include "daemon/service/progress_log/trend.h"
#include "daemon/service/terminal.h"

#include <inttypes.h>
#include <pthread.h>

static const struct trend_rule lag_rule = {.minutes = 5, .at_least = 10};
static const struct trend_rule state_rule = {.minutes = 30, .at_least = 100000};

struct progress_log {
    pthread_mutex_t lock;
    const char *pipeline;
    struct batch_log batches;
    struct repeats repeats;
    int64_t batch_id;
    struct trend *trends; /* One for each node of the plan; NULL before a run's first batch. */
};

struct progress_log *progress_log_new(const char *pipeline, bool finite) {
    struct progress_log *log = mem_alloc(sizeof *log);
    *log = (struct progress_log){PTHREAD_MUTEX_INITIALIZER, pipeline, {pipeline}, {pipeline}};
    /* The JSON log of a finite run has an entry for each batch, for the programs that read it. */
    log->batches.coalesces = !log_shows(REPORT_DEBUG) && !(finite && log_is_json());
    return log;
}

void progress_log_free(struct progress_log *log) {
    mem_free(log->trends);
    mem_free(log);
}

void progress_log_opened(struct progress_log *log, const char *checkpoint_id, const struct progress *last) {
    pthread_mutex_lock(&log->lock);
    batch_log_flush(&log->batches);
    batch_log_open(&log->batches, checkpoint_id);
    mem_free(log->trends);
    log->trends = NULL;
    if (last->state_keys)
        log_message(REPORT_INFO, log->pipeline, "restored state: %s, %s", count_text(last->state_keys, "keys").text,
                    size_text(last->state_bytes).text);
    pthread_mutex_unlock(&log->lock);
}

static void watch_lag(const struct progress_log *log, struct trend *trend, const struct plan_node *source,
                      int64_t now_us) {
    if (trend_add(trend, lag_rule, source->lag, now_us)) {
        log_message(
            REPORT_WARNING, log->pipeline,
            "source '%s' is falling behind: its lag has grown from %s to %s in %" PRId64
            " minutes; give weir more processors, raise the source's limit for a batch, or look for a slow sink",
            source->name, count_text(trend->from, NULL).text, count_text(source->lag, source->lag_unit).text,
            (now_us - trend->from_us) / US_PER_MINUTE);
    } else if (trend->warned_at && source->lag == 0) {
        log_message(REPORT_INFO, log->pipeline, "source '%s' has caught up", source->name);
        *trend = (struct trend){0};
    }
}

static void watch_state(const struct progress_log *log, struct trend *trend, const struct plan_node *state,
                        int64_t now_us) {
    if (!trend_add(trend, state_rule, state->state_keys, now_us)) return;
    log_message(REPORT_WARNING, log->pipeline,
                "the state of step '%s' keeps growing: from %s to %s (%s) in %" PRId64
                " minutes; unless its windows are that long, see that a watermark bounds it (`weir explain`) and "
                "that the watermark moves (`weir status`)",
                state->id, count_text(trend->from, NULL).text, count_text(state->state_keys, "keys").text,
                size_text(state->state_bytes).text, (now_us - trend->from_us) / US_PER_MINUTE);
}

void progress_log_batch(struct progress_log *log, const struct progress *progress) {
    pthread_mutex_lock(&log->lock);
    int64_t now_us = clock_steady_us();
    log->batch_id = progress->batch_id;
    batch_log_add(&log->batches, progress);
    if (!log->trends) log->trends = mem_zalloc(progress->node_count * sizeof *log->trends);
    for (size_t i = 0; i < progress->node_count; i++) {
        if (progress->nodes[i].kind == PLAN_SOURCE) watch_lag(log, &log->trends[i], &progress->nodes[i], now_us);
        if (progress->nodes[i].is_stateful) watch_state(log, &log->trends[i], &progress->nodes[i], now_us);
    }
    pthread_mutex_unlock(&log->lock);
}

void progress_log_message(struct progress_log *log, enum report_level level, const char *message) {
    if (!log_shows(level)) return;
    pthread_mutex_lock(&log->lock);
    if (level == REPORT_ERROR || log_shows(REPORT_DEBUG))
        log_message(level, log->pipeline, "%s", message);
    else
        repeats_add(&log->repeats, level, message, log->batch_id);
    pthread_mutex_unlock(&log->lock);
}

void progress_log_tick(struct progress_log *log) {
    if (pthread_mutex_trylock(&log->lock) != 0) return;
    batch_log_tick(&log->batches);
    repeats_tick(&log->repeats);
    pthread_mutex_unlock(&log->lock);
}

void progress_log_flush(struct progress_log *log) {
    pthread_mutex_lock(&log->lock);
    batch_log_flush(&log->batches);
    repeats_flush(&log->repeats);
    pthread_mutex_unlock(&log->lock);
}
