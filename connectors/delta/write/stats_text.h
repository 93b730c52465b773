/* A data file's statistics as the log holds them. A bound that a reader could get wrong is left out. */
#pragma once

#include "connectors/common/formats/parquet/writer.h"
#include "connectors/common/lake/table.h"

/* Of the columns and fields, outside arrays and maps, that the table chooses. In `arena`. */
const char *delta_stats_text(const struct parquet_written_file *file, const struct lake_schema *schema,
                             struct arena *arena);
