/* Keeps a log short: checkpoints, and the removal of entries that have expired. */
#pragma once

#include "connectors/delta/snapshot.h"

/*
 * Writes the classic checkpoint of `version`, in bounded memory, and then `_last_checkpoint`. The snapshot is of that
 * version or a later one. `*size` is the number of its actions.
 */
bool delta_checkpoint_write(const struct delta_snapshot *snapshot, int64_t version, const atomic_bool *stopping,
                            int64_t *size, struct error *err);

/* delta.logRetentionDuration, or INT64_MAX when the table wants no clean-up. */
int64_t delta_log_retention_ms(const struct delta_metadata *metadata);
/* Deletes what no version within that time needs. Its memory does not depend on the length of the log. */
bool delta_log_clean(const struct delta_snapshot *snapshot, const atomic_bool *stopping, struct error *err);
