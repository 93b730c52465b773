/*
 * Looks after a sink's table in a background call, so that no commit waits for work that grows with the table: log
 * checkpoints, log clean-up, compaction and vacuum. It is just another writer. A failure is a warning, and is tried
 * again later.
 */
#pragma once

#include "connectors/delta/snapshot.h"
#include "connectors/delta/write/commit_cost.h"
#include "connectors/delta/write/definition.h"

struct upkeep;

/* The property that marks a table whose sinks vacuum it unless their file says otherwise. */
#define DELTA_AUTO_VACUUM "weir.autoVacuum"

/* What the pipeline file says of each kind of work. Where it is silent, the table's properties decide. */
struct upkeep_wishes {
    enum delta_wish compaction, vacuum;
};

/* It keeps the snapshot's storage, and no view of the rest. */
struct upkeep *upkeep_new(const struct delta_snapshot *snapshot, const struct connector_context *context,
                          const struct time_zone *zone, struct upkeep_wishes wishes, bool merges);
/* Starts what is due, unless earlier work is still under way. */
void upkeep_after_commit(struct upkeep *upkeep, const struct delta_snapshot *snapshot, struct commit_cost cost,
                         bool is_backlog);
/* The same between batches, as a sink's `tend`. */
int64_t upkeep_tend(struct upkeep *upkeep, const struct delta_snapshot *snapshot);
/* Completes what is due, unless the pipeline is stopping. */
void upkeep_free(struct upkeep *upkeep);
