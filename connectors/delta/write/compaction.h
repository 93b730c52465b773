/* Joins small files into large ones, in one commit that changes no data, so that streaming readers skip it. */
#pragma once

#include "connectors/delta/snapshot.h"
#include "core/os/pool.h"
#include "core/time/time_zone.h"

struct delta_compaction {
    /* Takes only partitions with many small files, and gives up when another writer removes one meanwhile. */
    bool is_automatic;
    struct pool *pool;             /* Optional. */
    const struct cancel *stopping; /* Optional. */
    const struct time_zone *zone;  /* As in a lake_reading. */

    int64_t files_removed, files_added; /* The outcome. */
};

/* The snapshot has a table, and is moved on to the new version if there is one. */
bool delta_compact(struct delta_snapshot *snapshot, struct delta_compaction *compaction, struct error *err);
