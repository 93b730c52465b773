/* Clustered tables: the columns that a metadata domain names, and the marks on files that were clustered by them. */
#pragma once

#include "connectors/common/lake/columns.h"
#include "connectors/delta/snapshot.h"

#define DELTA_CLUSTERING_DOMAIN "delta.clustering"

/* None for a table that is not clustered. They hold for the snapshot's present schema. */
bool delta_clustering_read(const struct delta_snapshot *snapshot, struct arena *arena, struct lake_columns *columns,
                           struct error *err);
/* The domain's configuration for columns of `table`. */
const char *delta_clustering_text(const struct type *table, struct lake_columns columns, struct arena *arena);
/* Their names as a JSON array, as the history and files' tags have them. */
const char *delta_column_names(struct lake_columns columns, struct arena *arena);

/*
 * The id of the cube that a file is in, or NULL if it is not clustered. `*is_foreign` says that it was clustered by
 * other columns than `names`, which is from delta_column_names, or by an implementation that only its own may redo.
 */
const char *delta_cube_of(const struct lake_file *file, const char *names, bool *is_foreign);
/* Marks files as one new cube, as Spark's OPTIMIZE does. */
void delta_cube_mark(struct lake_files *files, const char *names);
