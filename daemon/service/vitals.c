#include "daemon/service/vitals.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "daemon/service/progress.h"

#include <pthread.h>
#include <string.h>

struct vitals {
    pthread_mutex_t lock;
    struct figures figures;
    struct arena *arena; /* Of `figures.last`. */
    char *trouble;
    int64_t born_us, phase_since_us, newest_second; /* On the steady clock. */
};

struct vitals *vitals_new(void) {
    struct vitals *vitals = mem_zalloc(sizeof *vitals);
    pthread_mutex_init(&vitals->lock, NULL);
    vitals->figures.last.batch_id = -1;
    vitals->arena = arena_new();
    vitals->born_us = vitals->phase_since_us = clock_steady_us();
    return vitals;
}

void vitals_free(struct vitals *vitals) {
    pthread_mutex_destroy(&vitals->lock);
    arena_free(vitals->arena);
    mem_free(vitals->trouble);
    mem_free(vitals);
}

static void set_trouble(struct vitals *vitals, const char *message) {
    mem_free(vitals->trouble);
    vitals->trouble = message ? mem_strdup(message) : NULL;
}

static void keep_last(struct vitals *vitals, const struct progress *last) {
    arena_reset(vitals->arena);
    vitals->figures.last = progress_copy(last, vitals->arena);
    vitals->figures.phase = PHASE_FLOWING;
}

static void age_history(struct vitals *vitals, int64_t now_us) {
    int64_t second = now_us / US_PER_SECOND, *rows = vitals->figures.rows_by_second;
    size_t passed = (size_t)MIN(second - vitals->newest_second, HISTORY_SECONDS);
    memmove(rows, rows + passed, (HISTORY_SECONDS - passed) * sizeof *rows);
    memset(rows + HISTORY_SECONDS - passed, 0, passed * sizeof *rows);
    vitals->newest_second = second;
}

void vitals_opened(struct vitals *vitals, const struct progress *last) {
    pthread_mutex_lock(&vitals->lock);
    keep_last(vitals, last);
    pthread_mutex_unlock(&vitals->lock);
}

void vitals_progress(struct vitals *vitals, const struct progress *progress) {
    pthread_mutex_lock(&vitals->lock);
    struct figures *figures = &vitals->figures;
    figures->batches++;
    figures->busy_us += progress->duration_us;
    figures->rows_in += progress->rows_in;
    figures->rows_out += progress->rows_out;
    figures->rows_rejected += progress->rows_rejected;
    figures->rows_late += progress->rows_late;
    age_history(vitals, clock_steady_us());
    figures->rows_by_second[HISTORY_SECONDS - 1] += progress->rows_in;
    keep_last(vitals, progress);
    set_trouble(vitals, NULL);
    pthread_mutex_unlock(&vitals->lock);
}

void vitals_phase(struct vitals *vitals, enum run_phase phase) {
    pthread_mutex_lock(&vitals->lock);
    vitals->figures.phase = phase;
    vitals->phase_since_us = clock_steady_us();
    if (phase == PHASE_PUBLISHING) set_trouble(vitals, NULL); /* A warning from here on is a sink's. */
    pthread_mutex_unlock(&vitals->lock);
}

void vitals_advance(struct vitals *vitals, double share) {
    pthread_mutex_lock(&vitals->lock);
    vitals->figures.share_read = MAX(vitals->figures.share_read, share);
    pthread_mutex_unlock(&vitals->lock);
}

void vitals_trouble(struct vitals *vitals, const char *message) {
    pthread_mutex_lock(&vitals->lock);
    set_trouble(vitals, message);
    pthread_mutex_unlock(&vitals->lock);
}

void vitals_retry(struct vitals *vitals) {
    pthread_mutex_lock(&vitals->lock);
    vitals->figures.retries++;
    pthread_mutex_unlock(&vitals->lock);
}

struct figures vitals_read(struct vitals *vitals, struct arena *arena) {
    pthread_mutex_lock(&vitals->lock);
    int64_t now_us = clock_steady_us();
    age_history(vitals, now_us);
    struct figures figures = vitals->figures;
    figures.last = progress_copy(&figures.last, arena);
    figures.trouble = vitals->trouble ? arena_strdup(arena, vitals->trouble) : NULL;
    figures.phase_us = now_us - vitals->phase_since_us;
    pthread_mutex_unlock(&vitals->lock);

    int64_t rows = 0;
    for (size_t i = 0; i < HISTORY_SECONDS; i++) rows += figures.rows_by_second[i];
    int64_t span_us = MIN(now_us - vitals->born_us, (HISTORY_SECONDS - 1) * US_PER_SECOND + now_us % US_PER_SECOND);
    figures.rows_per_second = per_second(rows, MAX(span_us, US_PER_SECOND));
    return figures;
}
