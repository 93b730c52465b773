/* Joins the small files of one version of a table into large ones. The caller commits the result. */
#pragma once

#include "connectors/common/lake/data_file.h"
#include "core/os/pool.h"

/*
 * Writes the files `added`, which have the rows of `removed`; both stay empty when nothing is worth joining. An
 * automatic run takes only partitions with many small files. `pool` may be NULL. A failure deletes the new files.
 */
bool lake_compact(const struct lake_reading *table, int64_t version, bool is_automatic, struct pool *pool,
                  struct lake_files *removed, struct lake_files *added, struct error *err);
