#include "state/blobs.h"

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "state/database.h"
#include "state/kv.h"

#include <inttypes.h>

#define LOOSE_KEY "first loose"

bool blob_put(struct checkpoint *checkpoint, struct str bytes, int64_t *id, struct error *err) {
    LOCK_DATABASE(checkpoint);
    AUTO_RESET sqlite3_stmt *insert =
        database_change(checkpoint, SQL_BLOB_PUT, "INSERT INTO blobs(bytes) VALUES(?)", err);
    if (!insert) return false;
    statement_bind_blob(insert, 1, bytes);
    if (!database_step(checkpoint, insert, NULL, err)) return false;
    checkpoint->wal.new_bytes += bytes.length;
    *id = sqlite3_last_insert_rowid(checkpoint->db);
    if (!checkpoint->loose.first_id || *id < checkpoint->loose.first_id) checkpoint->loose.first_id = *id;
    return true;
}

static int move_to_blob(struct checkpoint *checkpoint, int64_t id) {
    if (checkpoint->blob && checkpoint->blob_id == id) return SQLITE_OK;
    checkpoint->blob_id = id;
    if (checkpoint->blob) return sqlite3_blob_reopen(checkpoint->blob, id);
    return sqlite3_blob_open(checkpoint->db, "main", "blobs", "bytes", id, 0, &checkpoint->blob);
}

static bool read_part(struct checkpoint *checkpoint, int64_t id, uint32_t offset, uint32_t length, void *out,
                      struct error *err) {
    LOCK_DATABASE(checkpoint);
    if (!database_begin_read(checkpoint, err)) return false;
    int result = move_to_blob(checkpoint, id);
    if (result == SQLITE_OK) result = sqlite3_blob_read(checkpoint->blob, out, (int)length, (int)offset);
    if (result == SQLITE_ERROR) return database_damaged(checkpoint, "a part of the state is missing", err);
    return result == SQLITE_OK || database_failed(checkpoint, err);
}

bool blob_read(struct checkpoint *checkpoint, int64_t id, uint32_t offset, uint32_t length, uint64_t checksum,
               void *out, struct error *err) {
    if (!read_part(checkpoint, id, offset, length, out, err)) return false;
    return hash_bytes((struct str){out, length}) == checksum ||
           database_damaged(checkpoint, "a block of state fails its checksum", err);
}

bool blob_delete(struct checkpoint *checkpoint, int64_t id, struct error *err) {
    LOCK_DATABASE(checkpoint);
    AUTO_RESET sqlite3_stmt *delete =
        database_change(checkpoint, SQL_BLOB_DELETE, "DELETE FROM blobs WHERE id = ?", err);
    if (!delete) return false;
    (void)sqlite3_bind_int64(delete, 1, id);
    return database_step(checkpoint, delete, NULL, err);
}

static struct kv blobs_space(struct checkpoint *checkpoint) { return (struct kv){checkpoint, "weir/blobs"}; }

bool blobs_note_loose(struct checkpoint *checkpoint, struct error *err) {
    if (!checkpoint->loose.first_id || checkpoint->loose.is_recorded) return true;
    checkpoint->loose.is_recorded = true;
    return kv_put_i64(blobs_space(checkpoint), LOOSE_KEY, checkpoint->loose.first_id, err);
}

bool blobs_keep_loose(struct checkpoint *checkpoint, struct error *err) {
    bool was_recorded = checkpoint->loose.is_recorded;
    checkpoint->loose.first_id = 0;
    checkpoint->loose.is_recorded = false;
    return !was_recorded || kv_clear(blobs_space(checkpoint), err);
}

/* SQLite gives a new row an id above all others, and no saved blob is deleted before the next save. */
bool blobs_delete_loose(struct checkpoint *checkpoint, struct error *err) {
    int64_t first_id = 0;
    if (!kv_get_i64(blobs_space(checkpoint), LOOSE_KEY, &first_id, err)) return false;
    AUTO_FREE char *sql = mem_printf("DELETE FROM blobs WHERE id >= %" PRId64, first_id);
    return !first_id || (kv_clear(blobs_space(checkpoint), err) && database_run(checkpoint, sql, err));
}
