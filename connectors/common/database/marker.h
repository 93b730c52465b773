/* A sink's commit marker is a row of the table _weir_marks, written in the same transaction as the batch's rows. */
#pragma once

#include "connectors/common/database/database.h"

/*
 * Locks the marker's row, which waits for any earlier transaction of this sink whose outcome is unknown, and has the
 * engine judge it. `has_pending` is as for marker_judge.
 */
bool database_marker_lock(struct database *db, struct table_name table, bool *has_pending, struct error *err);
bool database_marker_write(struct database *db, struct table_name table, struct commit_marker marker,
                           struct error *err);
