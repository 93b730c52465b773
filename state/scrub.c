#include "state/scrub.h"

#include "state/database.h"
#include "state/placement.h"

bool checkpoint_is_writable(const struct checkpoint *checkpoint) { return checkpoint->access == CHECKPOINT_WRITE; }

bool checkpoint_scrub(struct checkpoint *checkpoint, bool *done, struct error *err) {
    LOCK_DATABASE(checkpoint);
    /* The copy is as large as the state, which need not fit in memory. */
    if (!placement_check(checkpoint, err) || !database_commit(checkpoint, err) ||
        !database_run(checkpoint, "PRAGMA temp_store = FILE", err))
        return false;
    int result = sqlite3_exec(checkpoint->db, "VACUUM", NULL, NULL, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_wal_checkpoint_v2(checkpoint->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    placement_note_write(checkpoint);
    if ((result & 0xff) == SQLITE_IOERR || (result & 0xff) == SQLITE_CORRUPT) return database_failed(checkpoint, err);
    *done = result == SQLITE_OK;
    if (!*done) error_set(err, ERR_TRANSIENT, "%s", sqlite3_errstr(result));
    return database_run(checkpoint, "PRAGMA temp_store = MEMORY", err);
}
