#pragma once

#include "engine/connector.h"

extern const struct source_type delta_source, delta_table;

/* For `weir check`: the inferred schema that a source or a table would get from a new table with these columns. */
struct str delta_inferred_schema_of(const struct type *columns, struct arena *arena);

/*
 * For `weir check`: warns of each Delta source in `sources` that cannot follow what a Delta sink in `sinks` does to its
 * table. Both are the mappings of those names in pipeline files, or NULL.
 */
void delta_check_feeds(const struct node *sources, const struct node *sinks, struct diagnostics *diagnostics);
