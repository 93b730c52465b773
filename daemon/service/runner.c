#include "daemon/service/runner.h"

#include "config/size_text.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/os/thread.h"
#include "core/time/interval_text.h"
#include "daemon/service/advice.h"
#include "daemon/service/log.h"
#include "daemon/service/progress.h"
#include "daemon/service/progress_log/progress_log.h"
#include "daemon/service/sandbox.h"
#include "daemon/service/terminal.h"
#include "engine/description.h"
#include "state/checkpoint.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/stat.h>

#define FIRST_RETRY_US (500 * US_PER_MS)
#define LONGEST_RETRY_US US_PER_MINUTE
/* An attempt that lasted this long resets the count of failures, even if it had no input. */
#define RECOVERED_AFTER_US (10 * US_PER_MINUTE)
/* Whoever started a finite run is waiting for its outcome. */
#define AVAILABLE_NOW_RETRIES 3

struct runner {
    struct reporter reporter;
    struct runner_setup setup;
    const char *name;
    bool finite, has_thread;
    struct progress_log *log;
    pthread_t thread;
    struct cancel stopping;
    atomic_bool has_opened, lost_checkpoint;
    struct stat checkpoint; /* As it was opened first. The main thread reads it once `has_opened` is set. */
    _Atomic enum runner_stage stage;
    struct current_batch logged_batch; /* The main thread's own. */

    /* The driver thread's own. */
    int failures; /* Since the last batch that went through. */
    struct backoff backoff;
    struct run_result end;
};

static void enter(struct runner *runner, enum runner_stage stage) {
    runner->stage = stage;
    event_active(runner->setup.wakeup, 0, 0);
}

/* `retry` says when a failure is tried again, and is NULL for any other message. */
static void log_redacted(struct runner *runner, enum report_level level, const char *message, const char *retry) {
    AUTO_BUFFER struct buffer text = {0};
    diagnostics_redact(runner->setup.file->diagnostics, message, &text);
    if (level >= REPORT_WARNING) {
        sandbox_advise(runner->setup.unit, &text);
        stats_warning(runner->setup.stats, buffer_text(&text), retry != NULL);
    }
    if (retry) buffer_printf(&text, "; trying again in %s", retry);
    progress_log_message(runner->log, level, buffer_text(&text));
}

static void on_message(struct reporter *reporter, enum report_level level, const char *message) {
    log_redacted((struct runner *)reporter, level, message, NULL);
}

static void on_progress(struct reporter *reporter, const struct progress *progress) {
    struct runner *runner = (struct runner *)reporter;
    if (runner->failures)
        log_message(REPORT_INFO, runner->name, "working again, after %s",
                    count_text(runner->failures, "failures").text);
    runner->failures = 0;
    stats_progress(runner->setup.stats, progress, true);
    progress_log_batch(runner->log, progress);
}

static void on_opened(struct reporter *reporter, const char *checkpoint_id, const struct progress *last) {
    struct runner *runner = (struct runner *)reporter;
    stats_progress(runner->setup.stats, last, false);
    progress_log_opened(runner->log, checkpoint_id, last);
    if (!runner->has_opened) (void)stat(pipeline_checkpoint_path(runner->setup.file->pipeline), &runner->checkpoint);
    runner->has_opened = true;
    enter(runner, RUNNER_OPEN);
}

static void on_phase(struct reporter *reporter, enum run_phase phase) {
    stats_phase(((struct runner *)reporter)->setup.stats, phase);
}

static void on_advance(struct reporter *reporter, double share) {
    stats_advance(((struct runner *)reporter)->setup.stats, share);
}

/* Whether the slot rolls back to an older version when this one fails now. */
static bool rolls_back(const struct runner *runner) {
    return runner->setup.rollback != ROLLBACK_NEVER && !runner->has_opened;
}

static void log_failure(const struct runner *runner, const struct error *err, struct buffer *failure) {
    struct diagnostics *diagnostics = runner->setup.file->diagnostics;
    const char *running_in = rolls_back(runner) ? runner->setup.state_dir : NULL;
    if (err->pos.file) {
        diagnostics_clear(diagnostics);
        advice_diagnose(runner->setup.file, err, running_in);
        log_diagnostics(runner->name, diagnostics);
        diagnostics_render(diagnostics, failure);
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    diagnostics_redact(diagnostics, err->message, &text);
    sandbox_advise(runner->setup.unit, &text);
    advice_append(&text, runner->setup.file, &err->remedy, running_in);
    log_message(REPORT_ERROR, runner->name, "%s", buffer_text(&text));
    append_escaped_line(failure, "%s", buffer_text(&text));
}

static void give_up(struct runner *runner, const struct error *err) {
    AUTO_BUFFER struct buffer failure = {0};
    progress_log_flush(runner->log);
    log_failure(runner, err, &failure);
    AUTO_BUFFER struct buffer resume = {0};
    if (!runner->setup.options.available_now) {
        buffer_append_text(&resume, "run ");
        advice_append_request(&resume, runner->setup.file, "resume", runner->setup.state_dir);
        buffer_append_text(&resume, " or ");
    }
    if (!rolls_back(runner))
        log_message(REPORT_ERROR, runner->name,
                    "failed; once that is put right, %sstart it again and it goes on from its last committed batch",
                    buffer_text(&resume));
    /* After a lost checkpoint a new process would repeat every row, and systemd does not restart after EXIT_CONFIG. */
    bool is_lost = runner->has_opened && !fs_exists(pipeline_checkpoint_path(runner->setup.file->pipeline));
    runner->end = (struct run_result){err->kind == ERR_CONFIG || is_lost ? EXIT_CONFIG : EXIT_FAILED,
                                      mem_strdup(buffer_text(&failure))};
}

static bool is_worth_a_retry(const struct runner *runner, const struct error *err) {
    if (runner->setup.rollback == ROLLBACK_ALWAYS && !runner->has_opened) return false;
    return err->kind == ERR_TRANSIENT && !(runner->finite && runner->failures == AVAILABLE_NOW_RETRIES);
}

static void back_off(struct runner *runner, const struct error *err) {
    if (!runner->failures++) runner->backoff = (struct backoff){FIRST_RETRY_US, LONGEST_RETRY_US};
    int64_t wait_us = backoff_next_us(&runner->backoff);
    log_redacted(runner, REPORT_WARNING, err->message, duration_text(runner->backoff.delay_us).text);
    enter(runner, RUNNER_RETRYING);
    wait_sleep(&runner->stopping, wait_us);
}

/* Appends `before` and the nodes of this kind, each with what it reads or writes. */
static void append_endpoints(struct buffer *out, const struct description *plan, enum plan_kind kind,
                             const char *before) {
    FOR_EACH_NODE(node, plan) {
        if (node->kind != kind) continue;
        const char *identity = node->details->identity;
        buffer_printf(out, "%s%s", before, node->name);
        if (identity && *identity) buffer_printf(out, " (%s)", identity);
        before = ", ";
    }
}

static void announce(struct runner *runner) {
    const struct pipeline_file *file = runner->setup.file;
    AUTO_ARENA struct arena *arena = arena_new();
    struct description plan = pipeline_describe(file->pipeline, arena);
    struct buffer text = {.arena = arena};
    buffer_printf(&text, "starting %s with checkpoint %s", file->path, pipeline_checkpoint_path(file->pipeline));
    append_endpoints(&text, &plan, PLAN_SOURCE, "; reads ");
    append_endpoints(&text, &plan, PLAN_SINK, "; writes ");
    buffer_printf(&text, "; memory_limit %s", size_text(memory_use_of(pipeline_budget(file->pipeline)).limit).text);
    log_redacted(runner, REPORT_INFO, buffer_text(&text), NULL);
}

static void run_with_retries(struct runner *runner) {
    announce(runner);
    while (!cancel_is_set(&runner->stopping)) {
        struct error err = {0};
        int64_t started_us = clock_steady_us();
        if (pipeline_run(runner->setup.file->pipeline, &runner->setup.options, &err) || err.kind == ERR_CANCELLED)
            break;
        if (!runner->finite && clock_steady_us() - started_us > RECOVERED_AFTER_US) runner->failures = 0;
        if (!is_worth_a_retry(runner, &err)) {
            give_up(runner, &err);
            return;
        }
        back_off(runner, &err);
    }
    if (runner->lost_checkpoint) {
        struct error err;
        checkpoint_lost(pipeline_checkpoint_path(runner->setup.file->pipeline), &err);
        give_up(runner, &err);
        return;
    }
    progress_log_flush(runner->log);
    log_message(REPORT_INFO, runner->name,
                cancel_is_set(&runner->stopping) ? "stopped" : "finished: all available input is processed");
}

static void *drive(void *context) {
    struct runner *runner = context;
    run_with_retries(runner);
    enter(runner, RUNNER_ENDED);
    return NULL;
}

struct runner *runner_start(struct runner_setup setup) {
    struct pipeline *pipeline = setup.file->pipeline;
    struct runner *runner = mem_alloc(sizeof *runner);
    *runner = (struct runner){.reporter = {on_message, on_progress, on_opened, on_phase, on_advance},
                              .setup = setup,
                              .name = pipeline_name(pipeline),
                              .finite = setup.options.available_now || pipeline_is_finite(pipeline)};
    runner->setup.options.reporter = &runner->reporter;
    runner->log = progress_log_new(runner->name, runner->finite);
    pipeline_rearm(pipeline);
    char thread_name[16] = {0};
    memcpy(thread_name, runner->name, strnlen(runner->name, sizeof thread_name - 1));
    struct error err;
    runner->has_thread = thread_start(&runner->thread, thread_name, drive, runner, &err);
    if (!runner->has_thread) {
        give_up(runner, &err);
        enter(runner, RUNNER_ENDED);
    }
    return runner;
}

enum runner_stage runner_stage(const struct runner *runner) { return runner->stage; }
bool runner_has_opened(const struct runner *runner) { return runner->has_opened; }

/* A commit would notice the loss too, but a pipeline that is idle or waits for a sink does not commit. */
static bool has_lost_checkpoint(const struct runner *runner) {
    struct stat now;
    if (stat(pipeline_checkpoint_path(runner->setup.file->pipeline), &now) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    return now.st_dev != runner->checkpoint.st_dev || now.st_ino != runner->checkpoint.st_ino;
}

struct current_batch runner_current_batch(const struct runner *runner) {
    const struct batch_activity *activity = &runner->reporter.activity;
    int64_t started_us = activity->started_us;
    int64_t wait_us = activity->due_us - clock_steady_us();
    if (!started_us) return (struct current_batch){.wait_us = MAX(wait_us, 0)};
    return (struct current_batch){started_us, clock_steady_us() - started_us, activity->rows_read};
}

static void log_long_batch(struct runner *runner) {
    struct current_batch batch = runner_current_batch(runner);
    if (!current_batch_is_due(batch, &runner->logged_batch)) return;
    AUTO_BUFFER struct buffer text = {0};
    current_batch_append(&text, batch);
    log_message(REPORT_INFO, runner->name, "%s", buffer_text(&text));
}

void runner_tick(struct runner *runner) {
    progress_log_tick(runner->log);
    log_long_batch(runner);
    if (!runner->has_opened || cancel_is_set(&runner->stopping) || !has_lost_checkpoint(runner)) return;
    runner->lost_checkpoint = true;
    runner_stop(runner);
}

void runner_wind_down(struct runner *runner) {
    cancel_set(&runner->stopping);
    pipeline_wind_down(runner->setup.file->pipeline);
}

void runner_stop(struct runner *runner) {
    runner_wind_down(runner);
    pipeline_stop(runner->setup.file->pipeline);
}

struct run_result runner_finish(struct runner *runner) {
    if (runner->has_thread) pthread_join(runner->thread, NULL);
    struct run_result end = runner->end;
    progress_log_free(runner->log);
    mem_free(runner);
    return end;
}
