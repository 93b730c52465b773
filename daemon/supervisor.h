/* The main thread: it starts the pipelines, then waits in libevent for signals and for pipelines to end. */
#pragma once

#include "daemon/catalog.h"

/* Returns when no pipeline is left running. One that does not stop in time after a signal ends the process. */
enum exit_status supervise(struct catalog *catalog, struct run_options options);
