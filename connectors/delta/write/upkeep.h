/*
 * Looks after a sink's table in a background call, so that no commit waits for work that grows with the table: log
 * checkpoints, log clean-up and compaction. It is just another writer. A failure is a warning, and is tried again
 * later.
 */
#pragma once

#include "connectors/delta/snapshot.h"
#include "engine/connector.h"

struct upkeep;

/* It keeps the snapshot's storage, and no view of the rest. */
struct upkeep *upkeep_new(const struct delta_snapshot *snapshot, const struct connector_context *context,
                          const struct time_zone *zone, bool compacts);
/* Starts what is due, unless earlier work is still under way. */
void upkeep_after_commit(struct upkeep *upkeep, const struct delta_snapshot *snapshot);
/* Completes what is due, unless the pipeline is stopping. */
void upkeep_free(struct upkeep *upkeep);
