/* Deletes the rows for which a condition is true, from one version of a table. The caller commits the edit. */
#pragma once

#include "connectors/common/lake/edit.h"
#include "connectors/common/lake/file_skipping.h"

struct lake_deletion {
    struct lake_edit edit;
    struct lake_condition condition;
    _Atomic int64_t rows;
    bool only_counts; /* Set by the caller: nothing is written, and the edit stays empty. */
};

/*
 * All is in `arena`. The condition is over the table's own columns. After a failure of either call the caller discards
 * the edit.
 */
bool lake_delete(struct lake_deletion *deletion, const struct lake_reading *table, int64_t version, bool has_feed,
                 struct lake_condition condition, struct pool *pool, struct arena *arena, struct error *err);
/* Moves on to a later version, which still has all files that the edit removes, and has gained `files`. */
bool lake_delete_in_later(struct lake_deletion *deletion, int64_t version, const struct lake_files *files,
                          struct error *err);
