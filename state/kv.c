/*
 * A row's checksum covers its space and key too. A flipped bit in a key would hide the row from a search, which then
 * ends beside it, so the rows on both sides of a miss or of a range are verified as well.
 */
#include "state/kv.h"

#include "core/base/hash.h"
#include "state/database.h"

#define SELECT_ROWS "SELECT space, key, value, checksum FROM kv WHERE (space, key) "
#define SELECT_FROM SELECT_ROWS ">= (?, ?) ORDER BY space, key"
#define SELECT_BEFORE SELECT_ROWS "< (?, ?) ORDER BY space DESC, key DESC"

struct row {
    bool is_in_space;
    struct str key, value;
};

static int64_t row_checksum(struct str space, struct str key, struct str value) {
    uint64_t parts[] = {hash_bytes(space), hash_bytes(key), hash_bytes(value)};
    return (int64_t)hash_bytes((struct str){(const char *)parts, sizeof parts});
}

static void bind_key(sqlite3_stmt *statement, struct kv kv, struct str key) {
    (void)sqlite3_bind_text(statement, 1, kv.space, -1, SQLITE_STATIC);
    statement_bind_blob(statement, 2, key);
}

static bool next_row(struct kv kv, sqlite3_stmt *select, struct row *row, struct error *err) {
    bool has_row;
    *row = (struct row){0};
    if (!database_step(kv.checkpoint, select, &has_row, err)) return false;
    if (!has_row) return true;
    bool has_types = sqlite3_column_type(select, 0) == SQLITE_TEXT && sqlite3_column_type(select, 1) == SQLITE_BLOB;
    struct str space = statement_bytes(select, 0);
    *row = (struct row){str_equal(space, str_of(kv.space)), statement_bytes(select, 1), statement_bytes(select, 2)};
    return (has_types && row_checksum(space, row->key, row->value) == sqlite3_column_int64(select, 3)) ||
           database_damaged(kv.checkpoint, "a record fails its checksum", err);
}

static bool verify_row_before(struct kv kv, struct str key, struct error *err) {
    AUTO_RESET sqlite3_stmt *select = database_statement(kv.checkpoint, SQL_KV_BEFORE, SELECT_BEFORE, err);
    if (!select) return false;
    bind_key(select, kv, key);
    struct row row;
    return next_row(kv, select, &row, err);
}

bool kv_get(struct kv kv, struct str key, struct buffer *value, bool *found, struct error *err) {
    LOCK_DATABASE(kv.checkpoint);
    if (!database_begin_read(kv.checkpoint, err)) return false;
    AUTO_RESET sqlite3_stmt *select = database_statement(kv.checkpoint, SQL_KV_AT_OR_AFTER, SELECT_FROM, err);
    if (!select) return false;
    bind_key(select, kv, key);
    struct row row;
    if (!next_row(kv, select, &row, err)) return false;
    *found = row.is_in_space && str_equal(row.key, key);
    if (!*found && !verify_row_before(kv, key, err)) return false;
    if (value) value->length = 0;
    if (value && *found) buffer_append(value, row.value.data, row.value.length);
    return true;
}

/* The statement's parameters are the space, then `key` unless that is NULL, then `value` and a checksum likewise. */
static bool change(struct kv kv, enum statement_id id, const char *sql, const struct str *key, const struct str *value,
                   struct error *err) {
    if (kv.has_changed) *kv.has_changed = true;
    LOCK_DATABASE(kv.checkpoint);
    AUTO_RESET sqlite3_stmt *statement = database_change(kv.checkpoint, id, sql, err);
    if (!statement) return false;
    (void)sqlite3_bind_text(statement, 1, kv.space, -1, SQLITE_STATIC);
    if (key) statement_bind_blob(statement, 2, *key);
    if (key && value) {
        statement_bind_blob(statement, 3, *value);
        (void)sqlite3_bind_int64(statement, 4, row_checksum(str_of(kv.space), *key, *value));
    }
    return database_step(kv.checkpoint, statement, NULL, err);
}

bool kv_put(struct kv kv, struct str key, struct str value, struct error *err) {
    return change(kv, SQL_KV_PUT, "INSERT OR REPLACE INTO kv VALUES(?, ?, ?, ?)", &key, &value, err);
}

bool kv_delete(struct kv kv, struct str key, struct error *err) {
    return change(kv, SQL_KV_DELETE, "DELETE FROM kv WHERE space = ? AND key = ?", &key, NULL, err);
}

bool kv_clear(struct kv kv, struct error *err) {
    return change(kv, SQL_KV_CLEAR, "DELETE FROM kv WHERE space = ?", NULL, NULL, err);
}

bool kv_get_text(struct kv kv, const char *key, struct arena *arena, const char **text, struct error *err) {
    struct buffer value = {.arena = arena};
    bool found;
    if (!kv_get(kv, str_of(key), &value, &found, err)) return false;
    *text = found ? buffer_text(&value) : NULL;
    return true;
}

bool kv_get_i64(struct kv kv, const char *key, int64_t *value, struct error *err) {
    AUTO_BUFFER struct buffer bytes = {0};
    bool found;
    if (!kv_get(kv, str_of(key), &bytes, &found, err)) return false;
    if (!found) return true;
    if (bytes.length != sizeof *value) return database_damaged(kv.checkpoint, "a number has the wrong size", err);
    memcpy(value, bytes.data, sizeof *value);
    return true;
}

bool kv_put_i64(struct kv kv, const char *key, int64_t value, struct error *err) {
    return kv_put(kv, str_of(key), (struct str){(const char *)&value, sizeof value}, err);
}

bool kv_scan_step(struct kv kv, struct str prefix, struct buffer *cursor, size_t limit, kv_visitor *visit,
                  void *context, struct error *err) {
    LOCK_DATABASE(kv.checkpoint);
    AUTO_BUFFER struct buffer resumed = *cursor;
    *cursor = (struct buffer){0};
    struct str from = resumed.length ? buffer_str(&resumed) : prefix;
    if (!database_begin_read(kv.checkpoint, err) || !verify_row_before(kv, from, err)) return false;
    /* Not a kept statement, because the visitor may search too. */
    AUTO_FINALIZE sqlite3_stmt *select = database_prepare(kv.checkpoint, SELECT_FROM, err);
    if (!select) return false;
    bind_key(select, kv, from);
    for (size_t visited = 0;; visited++) {
        struct row row;
        if (!next_row(kv, select, &row, err)) return false;
        struct str start = {row.key.data, MIN(row.key.length, prefix.length)};
        if (!row.is_in_space || !str_equal(start, prefix)) return true;
        if (visited == limit) {
            buffer_append(cursor, row.key.data, row.key.length);
            return true;
        }
        if (!visit(context, row.key, row.value, err)) return false;
    }
}

bool kv_scan(struct kv kv, struct str prefix, kv_visitor *visit, void *context, struct error *err) {
    AUTO_BUFFER struct buffer cursor = {0};
    return kv_scan_step(kv, prefix, &cursor, SIZE_MAX, visit, context, err);
}

bool kv_sync(struct kv kv, struct error *err) { return checkpoint_flush(kv.checkpoint, err); }
