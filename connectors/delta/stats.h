/* The statistics of an `add`, by which files are skipped. A bound that may be wrong is left out. */
#pragma once

#include "connectors/delta/schema.h"

/* Of column `index` of the schema, which is not a partition column, in `arena`. */
struct lake_bounds delta_stats_bounds(const struct lake_schema *schema, size_t index, const struct lake_file *file,
                                      struct arena *arena);
/* `numRecords`, which counts deleted rows too; -1 when unknown. */
int64_t delta_stats_rows(const struct lake_file *file);
/* Fills a null slot of a STRUCT like `stats_parsed` with the statistics as they stand. What does not fit stays null. */
void delta_stats_read(const struct lake_file *file, struct arena *arena, struct column *column, uint32_t row);
/* As in a lake_format. The bounds stay, but may now be those of deleted rows. */
const char *delta_stats_with_vector(const char *stats, int64_t rows, struct arena *arena);
