/* One version of a pipeline on its own driver thread: it logs what happens, and retries where that can help. */
#pragma once

#include "daemon/service/current_batch.h"
#include "daemon/service/pipeline_files.h"
#include "daemon/service/stats.h"

struct event;
struct runner;

/* When a failure to open ends the runner without retries, so that its slot rolls back to the previous version. */
enum rollback { ROLLBACK_NEVER, ROLLBACK_UNLESS_TRANSIENT, ROLLBACK_ALWAYS };

/* All that it points to must outlive the runner. */
struct runner_setup {
    struct pipeline_file *file;
    struct run_options options; /* Its reporter is not used. */
    struct stats *stats;
    struct event *wakeup;  /* Activated when the stage changes. */
    const char *unit;      /* The systemd unit, or "". */
    const char *state_dir; /* Where the daemon's control socket is. */
    enum rollback rollback;
};

enum runner_stage { RUNNER_OPENING, RUNNER_OPEN, RUNNER_RETRYING, RUNNER_ENDED };

struct run_result {
    enum exit_status status;
    char *failure; /* Why, without secrets and fit for a terminal; NULL with EXIT_OK. The caller frees it. */
};

/* When the system has no thread to give, the runner has ended at once. */
struct runner *runner_start(struct runner_setup setup);
enum runner_stage runner_stage(const struct runner *runner);
/* Whether this version has ever opened its checkpoint and all its connectors. */
bool runner_has_opened(const struct runner *runner);

/* These return at once. The first lets a batch that is running end; the second abandons it. */
void runner_wind_down(struct runner *runner);
void runner_stop(struct runner *runner);
struct current_batch runner_current_batch(const struct runner *runner);
/* For the main loop's clock: logs what was held back and a long batch; stops a pipeline whose checkpoint is gone. */
void runner_tick(struct runner *runner);

/* Waits for the thread and frees the runner. */
struct run_result runner_finish(struct runner *runner);
