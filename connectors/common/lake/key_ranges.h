/* Which files can hold one of a set of keys, by their statistics and partition values. */
#pragma once

#include "connectors/common/lake/table.h"
#include "core/time/time_zone.h"

struct key_ranges;

/* `keys` has the table's columns, of which `places` are the key. It keeps views of all that, and lives in `arena`. */
struct key_ranges *key_ranges_new(const struct lake_schema *schema, const struct time_zone *zone,
                                  const struct batch *keys, const size_t *places, size_t count, struct arena *arena);
/* False only when the file has none of the keys. */
bool key_ranges_admit(struct key_ranges *ranges, const struct lake_file *file, struct arena *scratch);
