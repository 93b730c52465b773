/*
 * In a local folder Spark looks whether a version is free, and then renames its commit to that name. So it can
 * overwrite a commit that was made in between. That cannot be prevented, but a sink notices it.
 */
#pragma once

#include "connectors/delta/snapshot.h"

#define WATCHED_COMMITS 16

/* A sink's latest commits. Zeroed, it has none. */
struct commit_watch {
    struct watched_commit {
        bool is_watched;
        int64_t version, batch_id;
        struct storage_entry file; /* As it was when it was last found to be the sink's. */
    } commits[WATCHED_COMMITS];
    size_t count;
};

/* The snapshot's version holds this batch. */
void commit_watch_add(struct commit_watch *watch, const struct delta_snapshot *snapshot, int64_t batch_id);
/* ERR_FATAL when Spark's commit stands in the place of one, which had a `txn` of `app_id`. */
bool commit_watch_check(struct commit_watch *watch, struct storage *storage, const char *app_id, struct error *err);
/* For a table that lacks a sink's last batch: adds this cause to `err` if the table's latest commit is Spark's. False.
 */
bool commit_watch_explain(const struct delta_snapshot *snapshot, struct error *err);
