/* Reads a query into columns. */
#include "connectors/common/database/row_slab.h"
#include "connectors/common/database/sql_text.h"
#include "connectors/sqlite/connection.h"
#include "core/base/memory.h"

/* A column without a declared type, such as an expression's, gets the widest of its values in this many rows. */
#define SAMPLE_ROWS 1000

static bool fail_to_step(const struct sqlite_file *file, int code, struct error *err) {
    return code == SQLITE_TOOBIG ? row_slab_refuse_row(err) : sqlite_fail(file, err);
}

static bool sample_types(const struct sqlite_file *file, sqlite3_stmt *statement, struct arena *arena,
                         struct result_column *columns, size_t count, struct error *err) {
    static const enum type_id types[] = {[0] = TYPE_STRING,
                                         [SQLITE_INTEGER] = TYPE_BIGINT,
                                         [SQLITE_FLOAT] = TYPE_DOUBLE,
                                         [SQLITE_TEXT] = TYPE_STRING,
                                         [SQLITE_BLOB] = TYPE_BINARY};
    int *widest = ARENA_ARRAY(arena, int, count), code = SQLITE_ROW;
    for (int row = 0; row < SAMPLE_ROWS && (code = sqlite3_step(statement)) == SQLITE_ROW; row++) {
        for (size_t i = 0; i < count; i++) {
            int stored = sqlite3_column_type(statement, (int)i);
            if (stored != SQLITE_NULL) widest[i] = MAX(widest[i], stored);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!columns[i].type) columns[i].type = type_of(types[widest[i]]);
    return code == SQLITE_ROW || code == SQLITE_DONE || fail_to_step(file, code, err);
}

bool sqlite_describe_query(struct database *db, struct arena *arena, const char *sql, struct result_column **columns,
                           size_t *count, struct error *err) {
    const struct sqlite_file *file = (struct sqlite_file *)db;
    /* SQLite then refuses a larger value before it has read it. */
    sqlite3_limit(file->handle, SQLITE_LIMIT_LENGTH, (int)MIN(row_slab_largest_row(), INT32_MAX));
    /* A statement is prepared by the schema that the connection last saw, until something reads the file. */
    if (!database_run(db, "SELECT 1 FROM sqlite_master LIMIT 1", err)) return false;
    AUTO_STATEMENT sqlite3_stmt *statement = sqlite_prepare(file, sql, err);
    if (!statement) return false;
    if (sqlite3_bind_parameter_count(statement)) return error_set(err, ERR_FATAL, "query cannot have parameters");
    *count = (size_t)sqlite3_column_count(statement);
    *columns = ARENA_ARRAY(arena, struct result_column, *count);
    bool all_declared = true;
    for (size_t i = 0; i < *count; i++) {
        (*columns)[i].name = arena_strdup(arena, mem_or_abort((void *)sqlite3_column_name(statement, (int)i)));
        (*columns)[i].type = sqlite_declared_type(arena, sqlite3_column_decltype(statement, (int)i));
        all_declared &= (*columns)[i].type != NULL;
    }
    return all_declared || sample_types(file, statement, arena, *columns, *count, err);
}

bool sqlite_read_begin(struct database *db, const char *sql, struct error *err) {
    struct sqlite_file *file = (struct sqlite_file *)db;
    file->active = sqlite_prepare(file, sql, err);
    return file->active != NULL;
}

static bool read_row(const struct sqlite_file *file, struct row_slab *slab, struct error *err) {
    size_t bytes = 0;
    for (size_t i = 0; i < slab->column_count; i++) {
        /* A connection without a mutex makes no difference between protected values and others. */
        sqlite3_value *value = sqlite3_column_value(file->active, (int)i);
        int stored = sqlite3_value_type(value);
        bytes += stored == SQLITE_TEXT || stored == SQLITE_BLOB ? (size_t)sqlite3_value_bytes(value) : 0;
        if (bytes > slab->largest_row) return row_slab_refuse_row(err);
        if (sqlite_read_value(slab->arena, value, slab->columns[i], slab->rows)) continue;
        const char *text = (const char *)sqlite3_value_text(value);
        return sql_misfit(err, slab->names[i], slab->columns[i]->type, str_of(text ? text : ""));
    }
    slab->rows++;
    return true;
}

bool sqlite_read_rows(struct database *db, struct row_slab *slab, struct error *err) {
    struct sqlite_file *file = (struct sqlite_file *)db;
    while (file->active && row_slab_has_room(slab)) {
        int code = sqlite3_step(file->active);
        if (code == SQLITE_DONE) {
            sqlite_end_statement(file);
            return sqlite_confirm_read(file, err);
        }
        if (!(code == SQLITE_ROW ? read_row(file, slab, err) : fail_to_step(file, code, err))) return false;
    }
    return true;
}
