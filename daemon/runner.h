/* One pipeline on its own driver thread: it logs what the pipeline reports, and retries where that can help. */
#pragma once

#include "daemon/catalog.h"

struct event;
struct runner;

/*
 * Starts the thread, which activates `ended` as its last act. `entry` must outlive the runner. The options' reporter
 * is not used. NULL, with the reason logged, when the system has no thread to give.
 */
struct runner *runner_start(struct catalog_entry *entry, struct run_options options, struct event *ended);
/* Returns at once. */
void runner_stop(struct runner *runner);
bool runner_has_ended(const struct runner *runner);
/* Waits for the thread, frees the runner, and says how the pipeline ended. */
enum exit_status runner_finish(struct runner *runner);
