/* Gives a table the rows, columns and properties of an earlier version again, by a new commit. */
#pragma once

#include "connectors/delta/snapshot.h"

struct delta_restore {
    int64_t version;  /* Before the snapshot's. */
    const char *time; /* For the history: the time by which the version was chosen, or NULL. */
    bool is_dry_run;
    bool is_forced; /* It may bring back files that a vacuum is free to delete meanwhile. */

    /* Results. */
    struct delta_restore_tally {
        int64_t files, bytes;
    } restored, removed, table;
};

/* It also undoes what others commit meanwhile. Transaction identifiers stay, so no writer repeats a batch. */
bool delta_restore(struct delta_snapshot *snapshot, struct delta_restore *restore, struct error *err);
