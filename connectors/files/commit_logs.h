/*
 * Folders in which a log, and not the listing, says which files are data. Spark's file sink lists what it has committed
 * in `_spark_metadata`, and leaves the files of failed attempts beside those. A Delta table keeps replaced files too,
 * and is refused. A walk finds the logs, which are read after it: a file is always written before its entry.
 */
#pragma once

#include "connectors/files/folder.h"

#define DELTA_LOG_NAME "_delta_log"
#define DELTA_TABLE_ADVICE                                                                                             \
    "is a Delta table, whose folder also holds files that were deleted, replaced or never committed; read it with "    \
    "`type: delta`"

/* Zeroed but for `folder`, it is empty. About 40 bytes are kept for each committed file. */
struct commit_logs {
    const struct folder *folder;
    struct arena *arena;
    struct commit_log *items;
    size_t count;
    bool has_new_log; /* A log has appeared since the owner cleared this. */
};

/* Whether the name is that of a log's folder, or of something in one. It then counts as found. */
bool commit_logs_note(struct commit_logs *logs, const char *name);
/* After a whole walk: forgets the logs that were not found since the last call, and reads what is new in the rest. */
bool commit_logs_refresh(struct commit_logs *logs, struct error *err);
/* Whether the file is committed, or is under no log. It fails for one of a Delta table. */
bool commit_logs_admit(const struct commit_logs *logs, const char *name, bool *admitted, struct error *err);
void commit_logs_close(struct commit_logs *logs);

/* The local folder that has a log of that name, and that `root` is or is a partition of (`key=value`); or NULL. */
const char *folder_with_log(const char *root, const char *log_name, struct arena *arena);
