/* A sink's mark is a row of the table _weir_marks, which changes in the same transaction as the batch's rows. */
#pragma once

#include "connectors/common/database/database.h"

struct marks {
    struct database *db;
    struct table_name table;
    struct commit_marker published;
    bool was_reset;
};

/*
 * Locks the mark, which waits for any earlier transaction of this sink whose outcome is unknown, and says whether
 * `next` has arrived. Fails when the mark is neither that nor the published one.
 */
bool marks_lock(const struct marks *marks, struct commit_marker next, bool *arrived, struct error *err);
bool marks_write(const struct marks *marks, struct commit_marker marker, struct error *err);
