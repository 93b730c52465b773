/* What a folder's writer leaves there to show that having no rows is no failed export. */
#pragma once

#include "connectors/files/folder.h"

/* A local folder that `files` sinks have opened (outbox.h), and to which none has published anything yet. */
bool folder_awaits_first_output(const char *root);
/*
 * When Spark or Hadoop finished writing it, as their `_SUCCESS` tells; else INT64_MIN. They write an empty file for a
 * first partition without rows.
 */
int64_t folder_finished_ns(const struct folder *folder);
