/* Signs that a folder's writer meant it to have no rows, so that a table need not take it for a failed export. */
#pragma once

#include "connectors/files/folder.h"

/* A local folder that `files` sinks have opened (committer.h), and to which none has published anything yet. */
bool folder_awaits_first_output(const char *root);
/*
 * The time of the folder's `_SUCCESS`, or INT64_MIN. Spark and Hadoop write that file last, and they write an empty
 * data file for a first partition without rows.
 */
int64_t folder_finished_ns(const struct folder *folder);
