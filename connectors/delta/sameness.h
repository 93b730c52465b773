/* Whether a new `metaData` action changes anything for those who read or write the table. */
#pragma once

#include "connectors/delta/snapshot.h"

/* Whether the same files give the same rows under both. */
bool delta_same_columns(const struct lake_schema *a, const struct lake_schema *b);
/* The columns, rules, partitions and properties are the same. Comments and identity columns' marks may differ. */
bool delta_same_metadata(const struct delta_snapshot *old, const struct delta_metadata *metadata,
                         const struct lake_schema *schema);
