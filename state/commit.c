/* Commits, the table of recent batches, and giving back the space that deleted state leaves. */
#include "core/base/crash_point.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "state/blobs.h"
#include "state/placement.h"
#include "state/wal.h"

#include <inttypes.h>

#define KEPT_BATCHES 100
#define RECORD_FIELDS 9
#define SPARE_PAGES ((1 << 20) / PAGE_BYTES) /* Free pages that are never worth giving back under load. */
#define VACUUM_STEP_PAGES ((32 << 20) / PAGE_BYTES)

/* The columns of `batches` are the record's fields, in order. */
union batch_row {
    struct batch_record record;
    int64_t fields[RECORD_FIELDS];
};
_Static_assert(sizeof(struct batch_record) == sizeof(int64_t[RECORD_FIELDS]), "a new field needs a migration");

static int64_t row_checksum(const union batch_row *row) {
    return (int64_t)hash_bytes((struct str){(const char *)row->fields, sizeof row->fields});
}

struct batch_record checkpoint_last_batch(const struct checkpoint *checkpoint) {
    return checkpoint->last_batch;
}

bool checkpoint_recent_batches(struct checkpoint *checkpoint, struct batch_record *records, size_t *count,
                               struct error *err) {
    LOCK_DATABASE(checkpoint);
    if (!database_begin_read(checkpoint, err)) return false;
    AUTO_RESET sqlite3_stmt *select =
        database_statement(checkpoint, SQL_BATCH_RECENT, "SELECT * FROM batches ORDER BY id DESC", err);
    if (!select) return false;
    size_t room = *count;
    for (*count = 0; *count < room; ++*count) {
        bool has_row;
        if (!database_step(checkpoint, select, &has_row, err)) return false;
        if (!has_row) break;
        union batch_row row;
        for (int i = 0; i < RECORD_FIELDS; i++) row.fields[i] = sqlite3_column_int64(select, i);
        if (row_checksum(&row) != sqlite3_column_int64(select, RECORD_FIELDS))
            return database_damaged(checkpoint, "a batch record fails its checksum", err);
        records[*count] = row.record;
    }
    return true;
}

static bool record_batch(struct checkpoint *checkpoint, const struct batch_record *batch, struct error *err) {
    AUTO_RESET sqlite3_stmt *insert = database_statement(
        checkpoint, SQL_BATCH_PUT, "INSERT OR REPLACE INTO batches VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", err);
    AUTO_RESET sqlite3_stmt *prune =
        database_statement(checkpoint, SQL_BATCH_PRUNE, "DELETE FROM batches WHERE id <= ?", err);
    if (!insert || !prune) return false;
    union batch_row row = {*batch};
    for (int i = 0; i < RECORD_FIELDS; i++) (void)sqlite3_bind_int64(insert, i + 1, row.fields[i]);
    (void)sqlite3_bind_int64(insert, RECORD_FIELDS + 1, row_checksum(&row));
    (void)sqlite3_bind_int64(prune, 1, batch->id - KEPT_BATCHES);
    return database_step(checkpoint, insert, NULL, err) && database_step(checkpoint, prune, NULL, err);
}

static bool vacuum(struct checkpoint *checkpoint, int64_t pages, struct error *err) {
    AUTO_FREE char *sql = mem_printf("PRAGMA incremental_vacuum(%" PRId64 ")", MIN(pages, VACUUM_STEP_PAGES));
    return database_begin_write(checkpoint, err) && database_run(checkpoint, sql, err);
}

/* A busy pipeline reuses its free pages soon, so it gives them back only once they outnumber the rest. */
static bool release_surplus_pages(struct checkpoint *checkpoint, struct error *err) {
    int64_t free_pages, pages;
    if (!database_query_i64(checkpoint, "PRAGMA freelist_count", &free_pages, err)) return false;
    if (free_pages <= SPARE_PAGES) return true;
    if (!database_query_i64(checkpoint, "PRAGMA page_count", &pages, err)) return false;
    int64_t surplus = free_pages - SPARE_PAGES - (pages - free_pages);
    return surplus <= 0 || vacuum(checkpoint, surplus, err);
}

bool checkpoint_commit(struct checkpoint *checkpoint, const struct batch_record *batch, struct error *err) {
    LOCK_DATABASE(checkpoint);
    if (!database_begin_write(checkpoint, err) || !record_batch(checkpoint, batch, err) ||
        !blobs_keep_loose(checkpoint, err) || !release_surplus_pages(checkpoint, err) ||
        !placement_check(checkpoint, err))
        return false;
    CRASH_POINT("checkpoint_before_commit");
    if (!wal_commit(checkpoint, err)) return false;
    CRASH_POINT("checkpoint_after_commit");
    checkpoint->last_batch = *batch;
    checkpoint->defers_flushes = false;
    return wal_note_commit(checkpoint, true, err);
}

void checkpoint_defer_flushes(struct checkpoint *checkpoint) { checkpoint->defers_flushes = true; }

bool checkpoint_flush(struct checkpoint *checkpoint, struct error *err) {
    LOCK_DATABASE(checkpoint);
    if (checkpoint->access == CHECKPOINT_READ || checkpoint->defers_flushes) return true;
    CRASH_POINT("checkpoint_before_flush");
    return blobs_note_loose(checkpoint, err) && placement_check(checkpoint, err) && database_commit(checkpoint, err) &&
           wal_note_commit(checkpoint, false, err);
}

static bool release_free_pages(struct checkpoint *checkpoint, struct error *err) {
    int64_t free_pages;
    if (!database_begin_read(checkpoint, err) ||
        !database_query_i64(checkpoint, "PRAGMA freelist_count", &free_pages, err) || !database_commit(checkpoint, err))
        return false;
    struct error stopped;
    for (int64_t left = free_pages; left > 0 && database_keep_going(checkpoint, &stopped); left -= VACUUM_STEP_PAGES)
        if (!vacuum(checkpoint, left, err) || !database_commit(checkpoint, err) ||
            !wal_note_commit(checkpoint, false, err))
            return false;
    /* The file itself shrinks only in a WAL checkpoint. */
    return wal_truncate(checkpoint, free_pages > 0, err);
}

bool checkpoint_shrink(struct checkpoint *checkpoint, struct error *err) {
    LOCK_DATABASE(checkpoint);
    checkpoint->wal.checkpoint_is_deferred = false;
    bool may_commit = checkpoint->access == CHECKPOINT_WRITE && !checkpoint->has_pending_writes;
    if (may_commit && !release_free_pages(checkpoint, err)) return false;
    (void)sqlite3_db_release_memory(checkpoint->db);
    return true;
}
