#include "daemon/runner.h"

#include "core/interval_text.h"
#include "core/memory.h"
#include "daemon/log.h"
#include "daemon/progress_log.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

#define FIRST_RETRY_US (500 * US_PER_MS)
#define LONGEST_RETRY_US US_PER_MINUTE
/* Whoever started a finite run is waiting for its outcome. */
#define AVAILABLE_NOW_RETRIES 3

struct runner {
    struct reporter reporter;
    struct catalog_entry *entry;
    const char *name;
    struct run_options options;
    struct event *ended;
    pthread_t thread;
    sem_t stop_signal; /* Cuts a wait between tries short. */
    atomic_bool stopping, has_ended;

    /* The driver thread's own. */
    struct progress_log progress_log;
    int failures; /* Since the last batch that went through. */
    enum exit_status status;
};

static void log_redacted(const struct runner *runner, enum report_level level, const char *message,
                         const char *suffix) {
    AUTO_BUFFER struct buffer text = {0};
    diagnostics_redact(runner->entry->diagnostics, message, &text);
    log_message(level, runner->name, "%s%s", buffer_text(&text), suffix);
}

static void on_message(struct reporter *reporter, enum report_level level, const char *message) {
    log_redacted((struct runner *)reporter, level, message, "");
}

static void on_progress(struct reporter *reporter, const struct progress *progress) {
    struct runner *runner = (struct runner *)reporter;
    runner->failures = 0;
    progress_log_write(&runner->progress_log, progress);
}

static void wait_unless_stopped(struct runner *runner, int64_t wait_us) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t us = deadline.tv_nsec / 1000 + wait_us;
    deadline = (struct timespec){deadline.tv_sec + us / US_PER_SECOND, us % US_PER_SECOND * 1000};
    while (sem_clockwait(&runner->stop_signal, CLOCK_MONOTONIC, &deadline) != 0 && errno == EINTR) continue;
}

static enum exit_status give_up(struct runner *runner, const struct error *err) {
    if (err->pos.file) {
        diagnostics_clear(runner->entry->diagnostics);
        diagnose_error(runner->entry->diagnostics, err);
        log_diagnostics(runner->name, runner->entry->diagnostics);
    } else {
        log_redacted(runner, REPORT_ERROR, err->message, "");
    }
    log_message(REPORT_ERROR, runner->name,
                "failed; once that is put right, start it again and it goes on from its last committed batch");
    return err->kind == ERR_CONFIG ? EXIT_CONFIG : EXIT_FAILED;
}

static void back_off(struct runner *runner, const struct error *err) {
    int64_t wait_us = MIN(FIRST_RETRY_US << MIN(runner->failures, 16), LONGEST_RETRY_US);
    runner->failures++;
    AUTO_FREE char *suffix = mem_printf("; trying again in %s", duration_text(wait_us).text);
    log_redacted(runner, REPORT_WARNING, err->message, suffix);
    wait_unless_stopped(runner, wait_us);
}

static enum exit_status run_with_retries(struct runner *runner) {
    struct pipeline *pipeline = runner->entry->pipeline;
    log_message(REPORT_INFO, runner->name, "starting %s with checkpoint %s", runner->entry->path,
                pipeline_checkpoint_path(pipeline));
    while (!runner->stopping) {
        struct error err = {0};
        runner->progress_log = progress_log_start(runner->name);
        if (pipeline_run(pipeline, &runner->options, &err) || err.kind == ERR_CANCELLED) break;
        bool finite = runner->options.available_now || pipeline_is_finite(pipeline);
        bool out_of_tries = finite && runner->failures == AVAILABLE_NOW_RETRIES;
        if (err.kind != ERR_TRANSIENT || out_of_tries) return give_up(runner, &err);
        back_off(runner, &err);
    }
    log_message(REPORT_INFO, runner->name, runner->stopping ? "stopped" : "finished: all available input is processed");
    return EXIT_OK;
}

static void *drive(void *context) {
    struct runner *runner = context;
    char thread_name[16] = {0};
    memcpy(thread_name, runner->name, strnlen(runner->name, sizeof thread_name - 1));
    (void)pthread_setname_np(pthread_self(), thread_name);

    runner->status = run_with_retries(runner);
    runner->has_ended = true;
    event_active(runner->ended, 0, 0);
    return NULL;
}

static void runner_free(struct runner *runner) {
    sem_destroy(&runner->stop_signal);
    mem_free(runner);
}

struct runner *runner_start(struct catalog_entry *entry, struct run_options options, struct event *ended) {
    struct runner *runner = mem_alloc(sizeof *runner);
    *runner = (struct runner){{on_message, on_progress}, entry, pipeline_name(entry->pipeline), options, ended};
    runner->options.reporter = &runner->reporter;
    sem_init(&runner->stop_signal, 0, 0);
    int failure = pthread_create(&runner->thread, NULL, drive, runner);
    if (!failure) return runner;
    log_message(REPORT_ERROR, runner->name, "cannot start a thread: %s", strerror(failure));
    runner_free(runner);
    return NULL;
}

void runner_stop(struct runner *runner) {
    runner->stopping = true;
    pipeline_stop(runner->entry->pipeline);
    sem_post(&runner->stop_signal);
}

bool runner_has_ended(const struct runner *runner) { return runner->has_ended; }

enum exit_status runner_finish(struct runner *runner) {
    pthread_join(runner->thread, NULL);
    enum exit_status status = runner->status;
    runner_free(runner);
    return status;
}
