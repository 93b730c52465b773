/* Writes a checkpoint of a table's log, so that readers need not replay the commits before it. */
#pragma once

#include "connectors/delta/snapshot.h"
#include "core/time/time_zone.h"

/*
 * Writes the checkpoint of `version`, in bounded memory, and then `_last_checkpoint`. The snapshot is of that
 * version or a later one. `zone` serves partition values that name none. `*size` is the number of its actions.
 */
bool delta_checkpoint_write(const struct delta_snapshot *snapshot, int64_t version, const struct time_zone *zone,
                            const struct cancel *stopping, int64_t *size, struct error *err);
