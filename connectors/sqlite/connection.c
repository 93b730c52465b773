#include "connectors/sqlite/connection.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/text/percent.h"
#include "state/sqlite_disk.h"

#include <errno.h>
#include <stdlib.h>

/* After this long the engine says that the file is locked, and tries again. */
#define LOCK_PATIENCE_US (2 * US_PER_SECOND)
#define STEPS_BETWEEN_CANCEL_CHECKS 100000

bool sqlite_fail(const struct sqlite_file *file, struct error *err) {
    if (cancel_is_set(file->base.context->stopping)) return error_cancelled(err);
    const char *message = sqlite3_errmsg(file->handle);
    int cause = sqlite_disk_errno(file->handle, file->base.path);
    if (cause) return error_system(err, cause, "cannot use %s", file->base.path);
    switch (sqlite3_errcode(file->handle)) {
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
        if (!sqlite3_get_autocommit(file->handle)) return error_set(err, ERR_DATA, "%s", message);
        return error_set(err, ERR_FATAL,
                         "%s; that rolled the whole transaction back, so the row cannot be set aside. Use ABORT in "
                         "place of ROLLBACK in that constraint, trigger or statement",
                         message);
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL: return error_set(err, ERR_TRANSIENT, "%s is locked by another program", file->base.path);
    case SQLITE_NOMEM: return error_set(err, ERR_TRANSIENT, "%s: %s", file->base.path, message);
    case SQLITE_ERROR: return error_set(err, ERR_FATAL, "%s", message);
    default: return error_set(err, ERR_FATAL, "%s: %s", file->base.path, message);
    }
}

bool sqlite_fail_step(const struct sqlite_file *file, struct error *err) {
    sqlite_fail(file, err);
    bool is_writing = sqlite3_txn_state(file->handle, NULL) == SQLITE_TXN_WRITE;
    if (err->kind == ERR_FATAL && sqlite3_errcode(file->handle) == SQLITE_ERROR && is_writing) err->kind = ERR_DATA;
    return false;
}

sqlite3_stmt *sqlite_prepare(const struct sqlite_file *file, const char *sql, struct error *err) {
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(file->handle, sql, -1, &statement, NULL) != SQLITE_OK) sqlite_fail(file, err);
    return statement;
}

void sqlite_end_statement(struct sqlite_file *file) {
    (void)sqlite3_finalize(file->active);
    file->active = NULL;
}

/* SQLite would take a parameter without a value for null. */
static bool bind_values(const struct sqlite_file *file, sqlite3_stmt *statement, const char *const *values,
                        struct error *err) {
    size_t count = 0;
    while (values && values[count]) count++;
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        const char *name = sqlite3_bind_parameter_name(statement, i);
        size_t number = name && *name == '$' ? strtoul(name + 1, NULL, 10) : 0;
        if (!number || number > count)
            return error_set(err, ERR_FATAL, "the parameter %s has no value; a sink's `sql` has only :batch_id",
                             name ? name : "?");
        if (sqlite3_bind_text(statement, i, values[number - 1], -1, SQLITE_STATIC) != SQLITE_OK)
            return sqlite_fail(file, err);
    }
    return true;
}

bool sqlite_execute(struct database *db, const char *sql, const char *const *values, struct cells *result,
                    struct error *err) {
    const struct sqlite_file *file = (struct sqlite_file *)db;
    AUTO_STATEMENT sqlite3_stmt *statement = sqlite_prepare(file, sql, err);
    if (!statement || !bind_values(file, statement, values, err)) return false;
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; result && i < sqlite3_column_count(statement); i++) {
            const char *text = (const char *)sqlite3_column_text(statement, i);
            if (!text && sqlite3_errcode(file->handle) == SQLITE_NOMEM) mem_exhausted();
            ARENA_PUSH(result->arena, result->items, result->count, text ? arena_strdup(result->arena, text) : NULL);
        }
    }
    return code == SQLITE_DONE || sqlite_fail_step(file, err);
}

static int wait_for_lock(void *context, int tries) {
    struct sqlite_file *file = context;
    if (!tries) {
        file->busy_at_us = clock_steady_us();
        file->busy_backoff = (struct backoff){US_PER_MS, 5 * US_PER_MS};
    }
    return clock_steady_us() - file->busy_at_us <= LOCK_PATIENCE_US &&
           wait_sleep(file->base.context->stopping, backoff_next_us(&file->busy_backoff));
}

static int is_stopping(void *context) {
    return cancel_is_set(((const struct sqlite_file *)context)->base.context->stopping);
}

/* A new file gets a write-ahead log, so that its readers never hold a batch up. One that exists keeps its mode. */
static bool set_up_for_writing(struct sqlite_file *file, bool is_new, struct error *err) {
    return (!is_new || database_run(&file->base, "PRAGMA journal_mode = WAL", err)) &&
           database_run(&file->base, "PRAGMA synchronous = EXTRA", err) &&
           database_run(&file->base, "PRAGMA foreign_keys = ON", err);
}

/* A commit marker that is found must survive a power cut, since the checkpoint will forget its batch. */
static bool make_durable(struct sqlite_file *file, const char *folder, struct error *err) {
    return database_run(&file->base, "PRAGMA schema_version", err) && /* SQLite opens the log at the first read. */
           (sqlite_checkpoint_wal(file->handle) == SQLITE_OK || sqlite_fail(file, err)) &&
           fs_sync_ancestry(folder, "", err);
}

static bool is_untouched(const struct stat *before, const struct stat *now) {
    return before->st_ino == now->st_ino && before->st_size == now->st_size &&
           before->st_ctim.tv_sec == now->st_ctim.tv_sec && before->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

static bool open_file(struct sqlite_file *file, bool writes, struct error *err) {
    struct stat status, checkpoint;
    bool exists = stat(file->base.path, &status) == 0;
    /* After `cp` of a rebuilt file, SQLite's own counter can be the same, and it would go on with its cached pages. */
    if (file->handle && exists &&
        (writes ? status.st_ino == file->opened.st_ino : is_untouched(&file->opened, &status)))
        return true;
    if (!exists && !writes) return error_system(err, errno, "cannot read %s", file->base.path);
    if (exists && writes && stat(file->base.context->checkpoint_path, &checkpoint) == 0 &&
        checkpoint.st_ino == status.st_ino && checkpoint.st_dev == status.st_dev)
        return error_set(err, ERR_FATAL, "%s is the pipeline's checkpoint; give the sink a file of its own",
                         file->base.path);
    sqlite_disconnect(&file->base);
    AUTO_FREE char *folder = path_folder(file->base.path);
    if (!exists && !fs_make_folders(folder, 0777, err)) return false;

    int flags = SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY);
    if (sqlite3_open_v2(file->base.path, &file->handle, flags, NULL) != SQLITE_OK) {
        int cause = sqlite_disk_errno(file->handle, file->base.path);
        return cause ? error_system(err, cause, "cannot open %s", file->base.path) : sqlite_fail(file, err);
    }
    if (!exists && stat(file->base.path, &status) != 0)
        return error_system(err, errno, "cannot create %s", file->base.path);
    file->opened = status;
    file->openings++;
    sqlite3_busy_handler(file->handle, wait_for_lock, file);
    sqlite3_progress_handler(file->handle, STEPS_BETWEEN_CANCEL_CHECKS, is_stopping, file);
    return !writes || (set_up_for_writing(file, status.st_size == 0, err) && make_durable(file, folder, err));
}

/* Of the write-ahead log; -1 when there is none. */
static off_t log_size(const struct sqlite_file *file) {
    struct stat status;
    return stat(sqlite3_filename_wal(sqlite3_db_filename(file->handle, "main")), &status) == 0 ? status.st_size : -1;
}

/* SQLite notices missing pages, but fills up one that is cut short with zeros. */
static bool begin_reading(struct sqlite_file *file, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct cells page_size = {.arena = arena};
    if (!database_run(&file->base, "BEGIN", err) ||
        !database_run(&file->base, "PRAGMA schema_version", err) || /* The first read takes the lock. */
        !sqlite_execute(&file->base, "PRAGMA page_size", NULL, &page_size, err))
        return false;
    long page_bytes = page_size.count && page_size.items[0] ? strtol(page_size.items[0], NULL, 10) : 0;
    if (page_bytes <= 0) return error_set(err, ERR_FATAL, "%s has no page size", file->base.path);
    file->is_immutable = log_size(file) <= 0; /* What is in a log may be moved into the file at any time. */
    if (stat(file->base.path, &file->locked) != 0) return error_system(err, errno, "cannot read %s", file->base.path);
    if (!file->is_immutable || file->locked.st_size % page_bytes == 0) return true;
    return error_set(err, ERR_FATAL, "%s is cut short; write it again, whole", file->base.path);
}

bool sqlite_begin(struct database *db, bool writes, struct error *err) {
    struct sqlite_file *file = (struct sqlite_file *)db;
    return open_file(file, writes, err) &&
           (writes ? database_run(db, "BEGIN IMMEDIATE", err) : begin_reading(file, err));
}

bool sqlite_confirm_read(const struct sqlite_file *file, struct error *err) {
    struct stat now;
    /* A file that has lost its name to another is still whole. */
    if (!file->is_immutable || stat(file->base.path, &now) != 0 || now.st_ino != file->opened.st_ino ||
        is_untouched(&file->locked, &now))
        return true;
    return error_set(err, ERR_TRANSIENT, "%s was overwritten while it was being read", file->base.path);
}

static bool open_uri(struct sqlite_file *file, const char *query) {
    AUTO_BUFFER struct buffer uri = {0};
    buffer_append_text(&uri, "file:");
    percent_encode(&uri, str_of(file->base.path), PERCENT_UNRESERVED);
    buffer_append_text(&uri, query);
    sqlite_disconnect(&file->base);
    return sqlite3_open_v2(buffer_text(&uri), &file->handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL) == SQLITE_OK;
}

/* A plain reader would create a missing log, which the file's owner might then not be allowed to write. */
bool sqlite_peek(struct database *db) {
    struct sqlite_file *file = (struct sqlite_file *)db;
    return open_uri(file, "") && (log_size(file) > 0 || open_uri(file, "?immutable=1"));
}

void sqlite_disconnect(struct database *db) {
    struct sqlite_file *file = (struct sqlite_file *)db;
    sqlite_end_statement(file);
    (void)sqlite3_close_v2(file->handle);
    file->handle = NULL;
}

bool sqlite_check_deferred(struct database *db, struct error *err) {
    int broken = 0, ignored;
    (void)sqlite3_db_status(((struct sqlite_file *)db)->handle, SQLITE_DBSTATUS_DEFERRED_FKS, &broken, &ignored, false);
    return !broken || error_set(err, ERR_DATA, "FOREIGN KEY constraint failed");
}

bool sqlite_version(struct database *db, const char *table, uint64_t *version, struct error *err) {
    (void)table;
    struct sqlite_file *file = (struct sqlite_file *)db;
    if (!open_file(file, false, err)) return false;
    AUTO_STATEMENT sqlite3_stmt *statement = sqlite_prepare(file, "PRAGMA data_version", err);
    if (!statement) return false;
    if (sqlite3_step(statement) != SQLITE_ROW) return sqlite_fail(file, err);
    *version = (uint64_t)file->openings << 32 | (uint32_t)sqlite3_column_int64(statement, 0);
    return true;
}
