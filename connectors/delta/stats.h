/* The statistics of an `add`, by which files are skipped. A bound that may be wrong is left out. */
#pragma once

#include "connectors/delta/schema.h"

struct delta_bounds {
    int64_t rows;          /* In the file, deleted ones too; -1 when unknown. */
    bool all_null;         /* Known to be so. */
    struct column *values; /* Slot 0 is at most the least value, slot 1 at least the greatest. Null when unknown. */
};

/* Of column `index` of the schema, which is not a partition column, in `arena`. */
struct delta_bounds delta_stats_bounds(const struct delta_schema *schema, size_t index, const struct delta_file *file,
                                       struct arena *arena);
/* `numRecords`, which counts deleted rows too; -1 when unknown. */
int64_t delta_stats_rows(const struct delta_file *file);
/* Fills a null slot of a STRUCT like `stats_parsed` with the statistics as they stand. What does not fit stays null. */
void delta_stats_read(const struct delta_file *file, struct arena *arena, struct column *column, uint32_t row);
