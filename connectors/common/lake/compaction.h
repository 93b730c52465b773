/*
 * Rewrites files of one version of a table: joins small ones, drops deleted rows, and clusters. The caller commits the
 * result. Files that were clustered together are a cube.
 */
#pragma once

#include "connectors/common/lake/columns.h"
#include "connectors/common/lake/data_file.h"
#include "core/os/pool.h"

/* How a clustered table's log keeps track of cubes. Any thread may call these, with `columns` as they are here. */
struct lake_cubes {
    /* Its cube's id, or NULL. A foreign file was clustered in another way, and stays so. */
    const char *(*cube_of)(const struct lake_file *file, const char *columns, bool *is_foreign);
    void (*mark)(struct lake_files *cube, const char *columns);
    const char *columns;
};

struct lake_compaction {
    bool is_automatic;           /* It takes only what is overdue, and a bounded amount of that. */
    int64_t file_bytes;          /* The size to aim for. */
    struct lake_columns columns; /* To cluster by, or none. */
    /* Without these, `columns` has every file clustered anew. */
    const struct lake_cubes *cubes;
    struct pool *pool; /* Optional. */
};

/*
 * Writes the files `added`, which have the rows of `removed`; both stay empty when nothing is worth rewriting. A
 * failure deletes the new files.
 */
bool lake_compact(const struct lake_reading *table, int64_t version, const struct lake_compaction *compaction,
                  struct lake_files *removed, struct lake_files *added, struct error *err);
