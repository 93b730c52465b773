/* Where SQLite meets the disk, for checkpoints and for users' databases alike. */
#pragma once

#include <sqlite3.h>

/*
 * Runs a WAL checkpoint, to make durable what an earlier process committed. That process may have died before its sync,
 * or the sync may have failed, after which Linux keeps the bytes only in its cache. Returns SQLite's code. No
 * transaction may be open.
 */
int sqlite_checkpoint_wal(sqlite3 *db);

/* The errno behind a failure to open, read or write; 0 when the last failure was of another kind. */
int sqlite_disk_errno(sqlite3 *db, const char *path);
