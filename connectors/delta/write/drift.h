/* What a table takes of a stream whose schema is inferred. */
#pragma once

#include "connectors/common/merge/fitting.h"
#include "connectors/delta/write/definition.h"
#include "engine/guard.h"

struct delta_stream {
    struct rescuer *rescuer;  /* NULL when the schema is declared. */
    struct merge_shape shape; /* It has no key unless the sink merges. */
    bool is_strict;           /* As in `struct target_rules`. */
};

/*
 * Narrows the required columns, which start as the stream's, to those that the table can have, with its types. Returns
 * what fits rows to those, or NULL if they need nothing. `snapshot` is NULL, or has no table, for a new one.
 */
const struct fit *delta_resolve_drift(const struct delta_stream *stream, const struct delta_snapshot *snapshot,
                                      struct delta_requirements *required, struct arena *arena);

/*
 * For rows that are appended: it rejects those whose source has rescued a value that the table's partitions or rules
 * depend on. The plan's own guard knows only what the pipeline file says.
 */
struct edge_guard delta_guard(const struct type *stream, const struct lake_schema *table, struct arena *arena);
