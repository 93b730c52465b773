/*
 * The write-ahead log (WAL): getting it to the disk, and WAL checkpoints, which copy its pages into the main file.
 * Private to state/.
 */
#pragma once

#include "state/database.h"

/* Turns off SQLite's automatic WAL checkpoints, and notes after each commit whether the WAL is long. */
void wal_watch(struct checkpoint *checkpoint);
/* database_commit. While SQLite writes a large one, a second thread keeps the disk busy, so that the sync is short. */
bool wal_commit(struct checkpoint *checkpoint, struct error *err);
/*
 * Call it after a commit, with the lock held. A long WAL gets a WAL checkpoint. The end of a batch defers that once, so
 * that a background thread can do it beside the next batch.
 */
bool wal_note_commit(struct checkpoint *checkpoint, bool ends_batch, struct error *err);
/* Copies the whole WAL and empties its file, if that is large or the database `has_shrunk`. Hold the lock. */
bool wal_truncate(struct checkpoint *checkpoint, bool has_shrunk, struct error *err);
