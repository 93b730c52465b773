/*
 * The columns that a source or table gives: those of one version of the table, which the checkpoint keeps as the
 * source's inferred schema. The files of every version are read into them.
 */
#pragma once

#include "connectors/delta/snapshot.h"
#include "engine/connector.h"

struct delta_columns {
    const struct lake_schema *table;  /* NULL until the table exists. */
    const struct lake_schema *output; /* With the columns of a change feed. */
    int64_t version;                  /* Of `table`. */
    const char *change_at_bind;       /* A newer schema that `bind` found in the log, or NULL. */

    const bool *needed;
    struct buffer
        schema_change; /* For `infer`. While there is one, only an empty range is offered. `close` frees it. */
};

/* Fills in `source` but for its type. A local table's log is read, so that `weir check` knows its columns. */
bool delta_columns_bind(struct delta_columns *columns, struct source *source, const struct storage_place *place,
                        bool change_feed, const struct connector_binding *binding);
void delta_columns_open(struct delta_columns *columns, const bool *needed);

/* Sets `schema_change` to the snapshot's schema, unless that is the bound one. */
void delta_columns_accept(struct delta_columns *columns, const struct delta_snapshot *snapshot);
/*
 * How a column in use changes between the snapshot and the bound version, from the earlier to the later, such as
 * "column 'a' is dropped". NULL when no change is in the way.
 */
const char *delta_columns_conflict(const struct delta_columns *columns, const struct delta_snapshot *snapshot,
                                   struct arena *arena);
/*
 * How to read a file that was written under `then`, in `arena`. The columns of a change feed count as partition
 * columns, except that a change file holds `_change_type` itself.
 */
const struct lake_schema *delta_columns_view(const struct delta_columns *columns, const struct lake_schema *then,
                                             bool of_changes, struct arena *arena);
