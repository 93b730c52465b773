#include "state/blobs.h"

#include "core/base/hash.h"
#include "state/database.h"

bool blob_put(struct checkpoint *checkpoint, struct str bytes, int64_t *id, struct error *err) {
    LOCK_DATABASE(checkpoint);
    AUTO_RESET sqlite3_stmt *insert =
        database_change(checkpoint, SQL_BLOB_PUT, "INSERT INTO blobs(bytes) VALUES(?)", err);
    if (!insert) return false;
    statement_bind_blob(insert, 1, bytes);
    if (!database_step(checkpoint, insert, NULL, err)) return false;
    checkpoint->wal.new_bytes += bytes.length;
    *id = sqlite3_last_insert_rowid(checkpoint->db);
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
