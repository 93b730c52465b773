/* The actions of one commit, and the attempt to make them the table's next version. */
#pragma once

#include "connectors/delta/snapshot.h"

#define DELTA_TXN_RETENTION "delta.setTransactionRetentionDuration"

/* An `add` or a `cdc` for each new file, and a `remove` for each old one. */
void delta_actions_add_files(struct delta_actions *list, const struct lake_files *files, bool data_change);
void delta_actions_remove_files(struct delta_actions *list, const struct lake_files *files, bool data_change);

struct delta_metric {
    const char *name;
    int64_t value;
};

/* What the table's history says of a commit. The counts of files and bytes are added to `metrics`. */
struct delta_operation {
    const char *name;
    struct string_map parameters;
    const struct delta_metric *metrics;
    size_t metric_count;
};

/*
 * Writes the version after the snapshot's, and moves the snapshot to it. `*won` is false when another writer was first.
 * It adds what commit_stamps.h describes, and leaves `actions` as they are for the next attempt.
 * After a failure the commit may or may not be there.
 */
bool delta_commit_try(struct delta_snapshot *snapshot, const struct delta_operation *operation,
                      const struct delta_actions *actions, bool *won, struct error *err);

/* The races that one commit has lost. Zero all but the first two members. */
struct delta_retries {
    const struct storage *storage;
    const struct cancel *stopping; /* Optional. */
    unsigned losses;
    struct backoff backoff;
};

/* Waits after a lost race. Fails with ERR_TRANSIENT after too many. */
bool delta_back_off(struct delta_retries *retries, struct error *err);
