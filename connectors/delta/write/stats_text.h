/* A data file's statistics as the log holds them. A bound that a reader could get wrong is left out. */
#pragma once

#include "connectors/common/formats/parquet/writer.h"

/* Of the first `column_limit` columns and fields outside arrays and maps, in `arena`. */
const char *delta_stats_text(const struct parquet_written_file *file, size_t column_limit, struct arena *arena);
