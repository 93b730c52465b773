/* The checkpoint's write-ahead log: getting it to the disk, and folding it into the file. Private to state/. */
#pragma once

#include "state/database.h"

/* Takes the folding over from SQLite. */
void log_watch(struct checkpoint *checkpoint);
/* database_commit. While SQLite writes a large one, a second thread keeps the disk busy, so that the sync is short. */
bool log_commit(struct checkpoint *checkpoint, struct error *err);
/* After a commit, with the lock held: folds a long log, unless checkpoint_wal_in_background has yet to get its chance.
 */
bool log_note_commit(struct checkpoint *checkpoint, bool ends_batch, struct error *err);
/* Folds all and empties the log's file, if that is large or the checkpoint `has_shrunk`. With the lock held. */
bool log_truncate(struct checkpoint *checkpoint, bool has_shrunk, struct error *err);
