/*
 * The columns that a source or table gives: those of one version of the table, which the checkpoint keeps as the
 * source's lesson. The files of every version are read into them.
 */
#pragma once

#include "connectors/delta/snapshot.h"
#include "engine/connector.h"

struct delta_columns {
    const struct lake_schema *table; /* NULL until the table exists. */
    const struct lake_schema *given; /* With the columns of a change feed. */
    int64_t version;                 /* Of `table`. */
    const char *first_news;          /* A lesson that binding itself has found, or NULL. */

    const bool *needed;
    struct buffer news; /* While it has any, nothing is offered but an empty range, after which the engine asks. */
};

/* Fills in `source` but for its type. A local table's log is read, so that `weir check` knows its columns. */
bool delta_columns_bind(struct delta_columns *columns, struct source *source, const struct storage_place *place,
                        bool change_feed, const struct connector_binding *binding);
void delta_columns_open(struct delta_columns *columns, const bool *needed);
void delta_columns_close(struct delta_columns *columns);

/* Makes the snapshot's columns the news, unless they are the bound ones. */
void delta_columns_follow(struct delta_columns *columns, const struct delta_snapshot *snapshot);
/*
 * NULL, or what happens to a column in use between the snapshot and the bound version, whichever is the earlier:
 * "column 'a' is dropped".
 */
const char *delta_columns_clash(const struct delta_columns *columns, const struct delta_snapshot *snapshot,
                                struct arena *arena);
/*
 * How to read a file that was written under `then`, in `arena`. The columns of a change feed count as partition
 * columns, but for the type of change in a file of changes.
 */
const struct lake_schema *delta_columns_view(const struct delta_columns *columns, const struct lake_schema *then,
                                             bool of_changes, struct arena *arena);
