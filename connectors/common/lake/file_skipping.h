/* Whether a condition can hold for some row of a file, by the file's partition values and statistics. */
#pragma once

#include "connectors/common/lake/condition.h"

/* If so, it has one value for all rows of a file. */
bool lake_reads_only_partitions(const struct lake_schema *schema, const struct expr *expr, struct arena *scratch);

enum lake_matches { LAKE_NO_ROW_MATCHES, LAKE_ROWS_MAY_MATCH, LAKE_ALL_ROWS_MATCH };

/* `zone` is as for lake_partition_read. */
enum lake_matches lake_file_matches(const struct lake_schema *schema, const struct time_zone *zone,
                                    struct lake_condition condition, const struct lake_file *file,
                                    struct arena *scratch);
