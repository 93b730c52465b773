/*
 * What depends on a commit's place in the log: its in-commit timestamp, and the ids and versions of its new rows. Each
 * attempt at a commit works these out again, in its own copy of the actions.
 */
#pragma once

#include "connectors/delta/snapshot.h"

struct commit_draft {
    const struct delta_snapshot *previous;
    struct delta_actions actions; /* Shallow copies, which are changed in place. */
    /* The table's, once it has this commit. */
    const struct delta_protocol *protocol;
    const struct delta_metadata *metadata;
};

/* `*time_ms` is -1 for a table without in-commit timestamps. A new `metaData` learns since when there are some. */
bool delta_stamp_time(struct commit_draft *draft, int64_t *time_ms, struct error *err);
/* Gives each `add` that lacks them a first row id and a commit version, and raises the high-water mark. */
bool delta_stamp_rows(struct commit_draft *draft, struct error *err);
