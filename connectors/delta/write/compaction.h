/* OPTIMIZE: a compaction as one commit that changes no data, so that streaming readers skip it. */
#pragma once

#include "connectors/delta/snapshot.h"
#include "core/os/pool.h"
#include "core/time/time_zone.h"

struct delta_compaction {
    /* Takes only what is overdue, and gives up when another writer changes one of its files meanwhile. */
    bool is_automatic;
    struct pool *pool;             /* Optional. */
    const struct cancel *stopping; /* Optional. */
    const struct time_zone *zone;  /* As in a lake_reading. */
    const char *zorder_by;         /* Optional: columns in SQL, by which all files are clustered anew. */

    /* The outcome. */
    int64_t files_removed, files_added;
    bool is_clustered; /* By the table's columns, or by `zorder_by`. */
    bool lost_race;    /* An automatic run gave up. */
};

/* The snapshot has a table, and is moved on to the new version if there is one. */
bool delta_compact(struct delta_snapshot *snapshot, struct delta_compaction *compaction, struct error *err);
