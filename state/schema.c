#include "state/schema.h"

#include "core/base/memory.h"

#include <inttypes.h>

#define APPLICATION_ID 0x77656972 /* "weir" */
#define HEADER_BYTES 100
#define APPLICATION_ID_OFFSET 68
/* Files up to this size get their whole structure checked on opening. In larger ones, reads find the damage. */
#define FULL_CHECK_BYTES (8 << 20)

/*
 * migrations[n] is the SQL that turns format n into format n + 1, and a new file goes through them all. To change the
 * format, add one; never edit one that was released.
 *
 * Format 2 changes no table, so its entry is NULL. Every record of format 1 means in it what it did, so nothing has to
 * be rewritten, however large the state; a large key moves to pages or parts when a batch next changes it. The number
 * keeps an older weir from misreading the new records: tombstones, column families, a Delta position that lists unread
 * files, and definitions with a fingerprint in place of a secret.
 */
static const char *const migrations[] = {
    "CREATE TABLE kv(space TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL,"
    " checksum INTEGER NOT NULL, PRIMARY KEY(space, key)) WITHOUT ROWID;"
    "CREATE TABLE batches(id INTEGER PRIMARY KEY, token INTEGER, clock_us INTEGER,"
    " duration_us INTEGER, rows_in INTEGER, rows_out INTEGER, rows_rejected INTEGER,"
    " rows_late INTEGER, watermark_us INTEGER, checksum INTEGER);"
    "CREATE TABLE blobs(id INTEGER PRIMARY KEY, bytes BLOB NOT NULL)",
    NULL,
};
#define FORMAT_VERSION ((int64_t)COUNT_OF(migrations))

static bool migrate(struct checkpoint *checkpoint, int64_t version, struct error *err) {
    if (!database_begin_write(checkpoint, err)) return false;
    for (; version < FORMAT_VERSION; version++)
        if (migrations[version] && !database_run(checkpoint, migrations[version], err)) return false;
    AUTO_FREE char *sql =
        mem_printf("PRAGMA application_id = %d; PRAGMA user_version = %" PRId64, APPLICATION_ID, FORMAT_VERSION);
    return database_run(checkpoint, sql, err);
}

bool schema_create(struct checkpoint *checkpoint, struct error *err) {
    AUTO_FREE char *sql = mem_printf("PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL", PAGE_BYTES);
    return database_run(checkpoint, sql, err) && migrate(checkpoint, 0, err);
}

/* SQLite's own descriptor, because closing a second one would drop the locks of the whole process. */
static sqlite3_file *open_file(struct checkpoint *checkpoint, int which, sqlite3_int64 *size) {
    sqlite3_file *file = NULL;
    *size = 0;
    (void)sqlite3_file_control(checkpoint->db, "main", which, (void *)&file);
    return file && file->pMethods && file->pMethods->xFileSize(file, size) == SQLITE_OK ? file : NULL;
}

bool schema_check_header(struct checkpoint *checkpoint, struct error *err) {
    static const char magic[] = "SQLite format 3";
    sqlite3_int64 size;
    sqlite3_file *file = open_file(checkpoint, SQLITE_FCNTL_FILE_POINTER, &size);
    uint8_t header[HEADER_BYTES] = {0};
    int result = file ? file->pMethods->xRead(file, header, sizeof header, 0) : SQLITE_IOERR;
    if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ)
        return error_set(err, ERR_TRANSIENT, "cannot read checkpoint %s; check its disk", checkpoint->path);
    if (size == 0) return database_damaged(checkpoint, "the file is empty", err);
    bool is_sqlite = memcmp(header, magic, MIN(sizeof magic, (size_t)size)) == 0;
    if (is_sqlite && size < HEADER_BYTES) return database_damaged(checkpoint, "the file is cut short", err);
    if (is_sqlite && memcmp(header + APPLICATION_ID_OFFSET, "weir", 4) == 0) return true;
    error_set(err, ERR_FATAL,
              "%s is not a weir checkpoint (%s); move it away and restore the checkpoint from a backup, or, if the "
              "pipeline has never run, give it another checkpoint path",
              checkpoint->path, is_sqlite ? "it is another program's database" : "it is not an SQLite file");
    return error_remedy(err, (struct remedy){.starts_over = true, .first = "move that file away"});
}

static bool check_structure(struct checkpoint *checkpoint, struct error *err) {
    int64_t pages, page_bytes, tables;
    if (!database_query_i64(checkpoint, "PRAGMA page_count", &pages, err) ||
        !database_query_i64(checkpoint, "PRAGMA page_size", &page_bytes, err) ||
        !database_query_i64(checkpoint, "SELECT count(*) FROM sqlite_schema WHERE name IN ('kv', 'batches', 'blobs')",
                            &tables, err))
        return false;
    if (tables != 3) return database_damaged(checkpoint, "a table is missing", err);

    /* Pages that the file lacks must be in the WAL. A reader may see both change, so only the writer compares. */
    sqlite3_int64 file_bytes, wal_bytes;
    if (checkpoint->access == CHECKPOINT_WRITE && open_file(checkpoint, SQLITE_FCNTL_FILE_POINTER, &file_bytes) &&
        open_file(checkpoint, SQLITE_FCNTL_JOURNAL_POINTER, &wal_bytes) && !checkpoint->has_pending_writes &&
        file_bytes + wal_bytes < pages * page_bytes)
        return database_damaged(checkpoint, "the file is cut short", err);

    if (pages * page_bytes > FULL_CHECK_BYTES) return true;
    AUTO_FINALIZE sqlite3_stmt *check = database_prepare(checkpoint, "PRAGMA quick_check(1)", err);
    if (!check || !database_step(checkpoint, check, NULL, err)) return false;
    return str_equal(statement_bytes(check, 0), STR("ok")) ||
           database_damaged(checkpoint, "its pages do not fit together", err);
}

bool schema_check_and_migrate(struct checkpoint *checkpoint, struct error *err) {
    int64_t version;
    if (!database_begin_read(checkpoint, err) || !database_query_i64(checkpoint, "PRAGMA user_version", &version, err))
        return false;
    if (version < 1) return database_damaged(checkpoint, "it has no format version", err);
    if (version > FORMAT_VERSION)
        return error_set(err, ERR_FATAL,
                         "checkpoint %s was written by a newer weir (format %" PRId64 "; this one reads up to %" PRId64
                         "); upgrade weir",
                         checkpoint->path, version, FORMAT_VERSION);
    /* No migration changes a table, so `weir check` can read an older format before the upgrade. */
    bool migrates = version < FORMAT_VERSION && checkpoint->access != CHECKPOINT_READ;
    if (migrates) checkpoint->migration = (struct migration){version, FORMAT_VERSION};
    return (!migrates || migrate(checkpoint, version, err)) && check_structure(checkpoint, err);
}
