/* The main thread: it waits in libevent for signals, requests and changes in the pipelines, and acts on them. */
#pragma once

#include "daemon/service/monitor.h"
#include "daemon/service/pipeline_files.h"

/*
 * Runs the pipelines at `paths`, until none is left or a signal comes. One that does not stop in time then
 * ends the process. `metrics` may be NULL.
 */
enum exit_status supervise(struct pipeline_paths paths, struct run_options options,
                           const struct monitor_address *metrics);
