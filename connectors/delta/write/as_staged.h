/* A table may change between the staging of a batch and its commit. This compares the two schemas. */
#pragma once

#include "connectors/common/lake/table.h"

/* The table's schema with the names that its columns and fields had in `staged`. It is for matching by name. */
const struct lake_schema *delta_named_as_staged(const struct lake_schema *table, const struct type *staged,
                                                struct arena *arena);
/* Whether files of `staged` are right as they are for a table that is named as staged. */
bool delta_takes_as_staged(const struct lake_schema *table, const struct lake_schema *staged);
