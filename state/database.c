#include "state/database.h"

#include "core/os/pool.h"
#include "state/sqlite_disk.h"

#include <errno.h>

/*
 * A background commit holds the lock while its sinks wait on a network, so a pool worker gives up its core to wait for
 * it. Any other holder is too brief for that.
 */
struct checkpoint *database_lock(struct checkpoint *checkpoint) {
    struct pool *left = checkpoint->background.is_running ? pool_begin_blocking() : NULL;
    sqlite3_mutex_enter(sqlite3_db_mutex(checkpoint->db));
    pool_end_blocking(&left);
    return checkpoint;
}

void database_unlock(struct checkpoint **checkpoint) { sqlite3_mutex_leave(sqlite3_db_mutex((*checkpoint)->db)); }

bool checkpoint_abandon(struct checkpoint *checkpoint, const struct error *cause) {
    LOCK_DATABASE(checkpoint);
    if (!checkpoint->has_failed) checkpoint->failure = *cause;
    checkpoint->has_failed = true;
    return false;
}

bool database_damaged(struct checkpoint *checkpoint, const char *how, struct error *err) {
    error_set(err, ERR_FATAL, "checkpoint %s is damaged (%s); restore it from a backup", checkpoint->path, how);
    error_remedy(err, (struct remedy){.starts_over = true, .first = "move the checkpoint away"});
    return checkpoint_abandon(checkpoint, err);
}

bool database_failed(struct checkpoint *checkpoint, struct error *err) {
    const char *path = checkpoint->path, *cause = sqlite3_errmsg(checkpoint->db);
    int system_errno = sqlite_disk_errno(checkpoint->db, path);
    switch (sqlite3_errcode(checkpoint->db) & 0xff) {
    case SQLITE_ERROR: /* Our SQL is fixed, so a table, a column or a row is missing. */
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: return database_damaged(checkpoint, cause, err);
    case SQLITE_FULL:
        error_set(err, ERR_TRANSIENT, "cannot write checkpoint %s: the disk is full; free some space on it", path);
        break;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
        error_set(err, ERR_TRANSIENT, "checkpoint %s is locked by another program; close that program", path);
        break;
    case SQLITE_READONLY:
    case SQLITE_PERM:
        if (system_errno == EACCES)
            error_set(err, ERR_FATAL,
                      "cannot write checkpoint %s; check the owner and permissions of it and its folder", path);
        else
            error_system(err, system_errno, "cannot write checkpoint %s", path);
        break;
    case SQLITE_CANTOPEN: error_system(err, system_errno, "cannot open checkpoint %s", path); break;
    case SQLITE_IOERR: error_system(err, system_errno, "cannot use checkpoint %s", path); break;
    case SQLITE_NOMEM: error_system(err, ENOMEM, "cannot use checkpoint %s", path); break;
    default: error_set(err, ERR_FATAL, "cannot use checkpoint %s: %s", path, cause);
    }
    return checkpoint_abandon(checkpoint, err);
}

bool database_run(struct checkpoint *checkpoint, const char *sql, struct error *err) {
    return sqlite3_exec(checkpoint->db, sql, NULL, NULL, NULL) == SQLITE_OK || database_failed(checkpoint, err);
}

bool database_query_i64(struct checkpoint *checkpoint, const char *sql, int64_t *value, struct error *err) {
    AUTO_FINALIZE sqlite3_stmt *statement = database_prepare(checkpoint, sql, err);
    if (!statement || !database_step(checkpoint, statement, NULL, err)) return false;
    *value = sqlite3_column_int64(statement, 0);
    return true;
}

void database_close_blob(struct checkpoint *checkpoint) {
    (void)sqlite3_blob_close(checkpoint->blob);
    checkpoint->blob = NULL;
}

bool database_begin_read(struct checkpoint *checkpoint, struct error *err) {
    if (checkpoint->has_failed) {
        *err = checkpoint->failure;
        return false;
    }
    return !sqlite3_get_autocommit(checkpoint->db) || database_run(checkpoint, "BEGIN", err);
}

bool database_begin_write(struct checkpoint *checkpoint, struct error *err) {
    if (checkpoint->access != CHECKPOINT_WRITE)
        return error_set(err, ERR_FATAL, "checkpoint %s is open for reading only", checkpoint->path);
    if (!database_begin_read(checkpoint, err)) return false;
    database_close_blob(checkpoint);
    /* Leaving the read transaction first makes SQLite wait for the write lock, where an upgrade would fail at once. */
    if (!checkpoint->has_pending_writes && !database_run(checkpoint, "COMMIT; BEGIN IMMEDIATE", err)) return false;
    checkpoint->has_pending_writes = true;
    return true;
}

bool database_commit(struct checkpoint *checkpoint, struct error *err) {
    database_close_blob(checkpoint);
    if (!database_begin_read(checkpoint, err) || !database_run(checkpoint, "COMMIT", err)) return false;
    checkpoint->has_pending_writes = false;
    return true;
}

sqlite3_stmt *database_prepare(struct checkpoint *checkpoint, const char *sql, struct error *err) {
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(checkpoint->db, sql, -1, &statement, NULL) != SQLITE_OK) database_failed(checkpoint, err);
    return statement;
}

sqlite3_stmt *database_statement(struct checkpoint *checkpoint, enum statement_id id, const char *sql,
                                 struct error *err) {
    if (!checkpoint->statements[id]) checkpoint->statements[id] = database_prepare(checkpoint, sql, err);
    return checkpoint->statements[id];
}

sqlite3_stmt *database_change(struct checkpoint *checkpoint, enum statement_id id, const char *sql, struct error *err) {
    return database_begin_write(checkpoint, err) ? database_statement(checkpoint, id, sql, err) : NULL;
}

void statement_reset(sqlite3_stmt **statement) {
    if (!*statement) return;
    (void)sqlite3_reset(*statement);
    (void)sqlite3_clear_bindings(*statement);
}

void statement_finalize(sqlite3_stmt **statement) { (void)sqlite3_finalize(*statement); }

void statement_bind_blob(sqlite3_stmt *statement, int parameter, struct str bytes) {
    (void)sqlite3_bind_blob64(statement, parameter, bytes.data ? bytes.data : "", bytes.length, SQLITE_STATIC);
}

struct str statement_bytes(sqlite3_stmt *statement, int column) {
    const char *data = sqlite3_column_blob(statement, column);
    return (struct str){data, (size_t)sqlite3_column_bytes(statement, column)};
}

bool database_step(struct checkpoint *checkpoint, sqlite3_stmt *statement, bool *has_row, struct error *err) {
    int result = sqlite3_step(statement);
    if (has_row) *has_row = result == SQLITE_ROW;
    return result == SQLITE_ROW || result == SQLITE_DONE || database_failed(checkpoint, err);
}
