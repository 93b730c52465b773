/* Rewrites files so that rows that are close in some columns share a file. What does not fit in memory spills. */
#pragma once

#include "connectors/common/lake/columns.h"
#include "connectors/common/lake/rewrite.h"

struct lake_clustering {
    const struct lake_reading *reading; /* Of the columns that are in files. */
    const struct lake_layout *layout;
    struct room room;
    struct lake_columns columns;
};

/* Writes the rows of `bin` as about `file_count` files, which it adds to `out`: after a failure, those that are done.
 */
bool lake_cluster(const struct lake_clustering *clustering, struct lake_bin bin, size_t file_count,
                  struct lake_files *out, struct error *err);
