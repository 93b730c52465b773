/* A command that root runs by hand must leave no file that the service cannot open, so it gives root up. */
#pragma once

#include "daemon/service/pipeline_files.h"

/*
 * If this is root and the folder is another user's, the process becomes that user for good, and says so in the log.
 * Call it before any thread starts. False, after logging why, when that fails.
 */
bool act_as_owner(const char *folder);
/* The same for the state folder of these paths. */
bool act_as_state_owner(struct pipeline_paths paths);
