#include "daemon/service/stats.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "daemon/service/progress.h"

#include <pthread.h>
#include <string.h>

struct stats {
    pthread_mutex_t lock;
    struct stats_snapshot now;
    struct progress_total total;
    char *warning;
    int64_t created_us, phase_since_us, newest_second; /* On the steady clock. */
};

struct stats *stats_new(void) {
    struct stats *stats = mem_alloc(sizeof *stats);
    *stats = (struct stats){PTHREAD_MUTEX_INITIALIZER, .total.sum.batch_id = -1};
    stats->created_us = stats->phase_since_us = clock_steady_us();
    return stats;
}

void stats_free(struct stats *stats) {
    arena_free(stats->total.arena);
    mem_free(stats->warning);
    mem_free(stats);
}

static void set_warning(struct stats *stats, const char *message) {
    mem_free(stats->warning);
    stats->warning = message ? mem_strdup(message) : NULL;
}

static void age_history(struct stats *stats, int64_t now_us) {
    int64_t second = now_us / US_PER_SECOND, *rows = stats->now.rows_by_second;
    size_t passed = (size_t)MIN(second - stats->newest_second, HISTORY_SECONDS);
    memmove(rows, rows + passed, (HISTORY_SECONDS - passed) * sizeof *rows);
    memset(rows + HISTORY_SECONDS - passed, 0, passed * sizeof *rows);
    stats->newest_second = second;
}

void stats_progress(struct stats *stats, const struct progress *progress, bool is_new) {
    pthread_mutex_lock(&stats->lock);
    stats->now.batches += is_new;
    age_history(stats, clock_steady_us());
    stats->now.rows_by_second[HISTORY_SECONDS - 1] += progress->rows_in;
    progress_total_add(&stats->total, progress);
    stats->now.phase = PHASE_FLOWING;
    if (is_new) set_warning(stats, NULL);
    pthread_mutex_unlock(&stats->lock);
}

void stats_phase(struct stats *stats, enum run_phase phase) {
    pthread_mutex_lock(&stats->lock);
    stats->now.phase = phase;
    stats->phase_since_us = clock_steady_us();
    if (phase == PHASE_PUBLISHING) set_warning(stats, NULL); /* A warning from here on is a sink's. */
    pthread_mutex_unlock(&stats->lock);
}

void stats_advance(struct stats *stats, double share) {
    pthread_mutex_lock(&stats->lock);
    stats->now.share_read = MAX(stats->now.share_read, share);
    pthread_mutex_unlock(&stats->lock);
}

void stats_warning(struct stats *stats, const char *message, bool is_retry) {
    pthread_mutex_lock(&stats->lock);
    stats->now.retries += is_retry;
    set_warning(stats, message);
    pthread_mutex_unlock(&stats->lock);
}

struct stats_snapshot stats_read(struct stats *stats, struct arena *arena) {
    pthread_mutex_lock(&stats->lock);
    int64_t now_us = clock_steady_us();
    age_history(stats, now_us);
    struct stats_snapshot snapshot = stats->now;
    snapshot.total = progress_copy(&stats->total.sum, arena);
    snapshot.warning = stats->warning ? arena_strdup(arena, stats->warning) : NULL;
    snapshot.phase_us = now_us - stats->phase_since_us;
    pthread_mutex_unlock(&stats->lock);

    int64_t rows = 0;
    for (size_t i = 0; i < HISTORY_SECONDS; i++) rows += snapshot.rows_by_second[i];
    int64_t span_us = MIN(now_us - stats->created_us, (HISTORY_SECONDS - 1) * US_PER_SECOND + now_us % US_PER_SECOND);
    snapshot.rows_per_second = per_second(rows, MAX(span_us, US_PER_SECOND));
    return snapshot;
}
