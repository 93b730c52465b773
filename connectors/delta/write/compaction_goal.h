/* What a table's files should be like after a compaction: how large, and clustered by which columns. */
#pragma once

#include "connectors/common/lake/compaction.h"
#include "connectors/delta/snapshot.h"

/* Sets `file_bytes`, `columns` and `cubes`. `zorder_by` may be NULL, and is refused where Spark refuses it. */
bool delta_compaction_goal(const struct delta_snapshot *snapshot, const char *zorder_by, struct arena *arena,
                           struct lake_compaction *compaction, struct error *err);
