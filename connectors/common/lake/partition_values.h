/* The values of partition columns, which the log holds as text. A BINARY value is that text's UTF-8, as in Spark. */
#pragma once

#include "connectors/common/lake/table.h"
#include "core/time/time_zone.h"

/* The text of a column, whose name matches in any letter case. NULL when it is absent or null. */
const char *lake_partition_find(struct string_map values, const char *name);

/*
 * Sets a null slot to the value that `file` has for partition column `index` of the schema's columns. Strings are
 * views of the file's. `zone` serves timestamps that name none. ERR_FATAL when the text does not fit the type.
 */
bool lake_partition_read(const struct lake_schema *schema, size_t index, const struct lake_file *file,
                         const struct time_zone *zone, struct column *column, uint32_t row, struct error *err);

/* The bounds of any column: from the file's statistics, or both its partition value. Unknown if that is unreadable. */
struct lake_bounds lake_file_bounds(const struct lake_schema *schema, size_t index, const struct lake_file *file,
                                    const struct time_zone *zone, struct arena *arena);
/* A value that is not nested as the log spells it, in `arena`. NULL for a null, and for an empty string. */
const char *lake_partition_text(struct arena *arena, const struct column *column, uint32_t row);
