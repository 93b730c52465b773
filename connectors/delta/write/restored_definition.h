/* The protocol, metadata and clustering of a table that goes back to an earlier version. */
#pragma once

#include "connectors/delta/snapshot.h"

/*
 * Adds the actions that give `latest` those of `earlier`. What must never go back stays: features, identity columns'
 * high-water marks, the ids that columns have used, and the protection of checkpoints.
 */
bool delta_restore_definition(const struct delta_snapshot *latest, const struct delta_snapshot *earlier,
                              struct delta_actions *actions, struct error *err);
