/* Removes the entries of a table's log that have expired. */
#pragma once

#include "connectors/delta/snapshot.h"

/* delta.logRetentionDuration, or INT64_MAX when the table wants no clean-up. */
int64_t delta_log_retention_ms(const struct delta_metadata *metadata);
/* Deletes what no version within that time needs. Its memory does not depend on the length of the log. */
bool delta_log_clean(const struct delta_snapshot *snapshot, const struct cancel *stopping, struct error *err);
