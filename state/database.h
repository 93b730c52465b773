/* The SQLite connection behind a checkpoint: its lock, its one transaction and its errors. Private to state/. */
#pragma once

#include "state/checkpoint.h"

#include <pthread.h>
#include <semaphore.h>
#include <sqlite3.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they lie in memory");

#define CHECKPOINT_ID_LENGTH 32
#define PAGE_BYTES 16384
#define BUSY_TIMEOUT_MS 5000

enum statement_id {
    SQL_KV_AT_OR_AFTER,
    SQL_KV_BEFORE,
    SQL_KV_PUT,
    SQL_KV_DELETE,
    SQL_KV_CLEAR,
    SQL_BATCH_PUT,
    SQL_BATCH_PRUNE,
    SQL_BATCH_RECENT,
    SQL_BLOB_PUT,
    SQL_BLOB_DELETE,
    SQL_COUNT,
};

struct checkpoint {
    char *path, *pipeline;
    char id[CHECKPOINT_ID_LENGTH + 1];
    enum checkpoint_access access;
    int lock_fd;
    struct {
        bool is_watched;
        struct stat file, wal; /* As this writer last left them. */
    } placement;
    sqlite3 *db;
    sqlite3_stmt *statements[SQL_COUNT]; /* Prepared on first use. */
    sqlite3_blob *blob;                  /* The one read last. It must be closed before a write or a commit. */
    int64_t blob_id;
    struct migration migration;
    struct batch_record last_batch;
    const struct cancel *stopping;
    struct {
        int64_t first_id; /* Of the blobs that were written since the last batch, or 0. */
        bool is_recorded;
    } loose;
    bool has_pending_writes;
    bool defers_flushes; /* See checkpoint_defer_flushes. */
    bool has_failed;     /* SQLite may have rolled back part of the transaction, so none of it may commit. */
    struct error failure;
    struct {
        size_t new_bytes; /* Of blobs, since the last batch. */
        bool is_long;
        bool checkpoint_is_deferred; /* A WAL checkpoint is due, and left to the background thread. */
    } wal;
    struct {
        bool has_thread;
        pthread_t thread;
        sem_t has_lock;
        atomic_bool is_running;
        void (*job)(void *context); /* NULL for a WAL checkpoint alone. */
        void *context;
    } background;
};

/* Every use of the connection holds this lock, which a thread may take again. */
struct checkpoint *database_lock(struct checkpoint *checkpoint);
void database_unlock(struct checkpoint **checkpoint);
#define LOCK_DATABASE(owner)                                                                                           \
    CLEANUP(database_unlock) __attribute__((unused)) struct checkpoint *locked = database_lock(owner)

/* Each opens the transaction if none is open. */
bool database_begin_read(struct checkpoint *checkpoint, struct error *err);
bool database_begin_write(struct checkpoint *checkpoint, struct error *err);
bool database_commit(struct checkpoint *checkpoint, struct error *err);

void database_close_blob(struct checkpoint *checkpoint);

bool database_run(struct checkpoint *checkpoint, const char *sql, struct error *err);
bool database_query_i64(struct checkpoint *checkpoint, const char *sql, int64_t *value, struct error *err);

/* A statement that the checkpoint keeps, or NULL. Hold it in an AUTO_RESET variable. */
sqlite3_stmt *database_statement(struct checkpoint *checkpoint, enum statement_id id, const char *sql,
                                 struct error *err);
/* The same for a statement that writes: it begins the write transaction first. */
sqlite3_stmt *database_change(struct checkpoint *checkpoint, enum statement_id id, const char *sql, struct error *err);
/* A statement of the caller's own, or NULL. Hold it in an AUTO_FINALIZE variable. */
sqlite3_stmt *database_prepare(struct checkpoint *checkpoint, const char *sql, struct error *err);
void statement_reset(sqlite3_stmt **statement);
void statement_finalize(sqlite3_stmt **statement);
#define AUTO_RESET CLEANUP(statement_reset)
#define AUTO_FINALIZE CLEANUP(statement_finalize)

/* The bytes are not copied. Too long a blob binds NULL, which the tables refuse. */
void statement_bind_blob(sqlite3_stmt *statement, int parameter, struct str bytes);
struct str statement_bytes(sqlite3_stmt *statement, int column);
/* `has_row` may be NULL. */
bool database_step(struct checkpoint *checkpoint, sqlite3_stmt *statement, bool *has_row, struct error *err);

/* These fill `err`, make every later call fail the same way, and return false. */
bool database_failed(struct checkpoint *checkpoint, struct error *err); /* With SQLite's last error. */
bool database_damaged(struct checkpoint *checkpoint, const char *how, struct error *err);

static inline const char *wal_path(const struct checkpoint *checkpoint) {
    return sqlite3_filename_wal(sqlite3_db_filename(checkpoint->db, "main"));
}

static inline bool database_keep_going(const struct checkpoint *checkpoint, struct error *err) {
    return !cancel_is_set(checkpoint->stopping) || error_cancelled(err);
}
