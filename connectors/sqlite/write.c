/* Inserts and merges, a row at a time through prepared statements. Parameter N is the value of column N. */
#include "connectors/common/database/sql_text.h"
#include "connectors/sqlite/connection.h"
#include "core/values/value_read.h"

/* Rows that one change may go through before the table is said to need an index. */
#define LONG_SCAN 1000

/* For a column whose type SQLite enforces. Times and nested values are written as text, which is no number. */
static unsigned types_refused_by(const char *type) {
    if (strcasecmp(type, "ANY") == 0) return 0;
    if (strcasecmp(type, "BLOB") == 0) return ~(1U << TYPE_BINARY | 1U << TYPE_VOID);
    return 1U << TYPE_BINARY | (strcasecmp(type, "TEXT") == 0 ? 0 : TYPES_OF_TIMES | TYPES_NESTED);
}

bool sqlite_describe_table(struct database *db, struct arena *arena, struct table_name table,
                           struct table_column **columns, size_t *count, struct error *err) {
    /* SQLite numbers a lone INTEGER PRIMARY KEY itself. It enforces the type of that, and those of a STRICT table. */
    const char *sql =
        "SELECT name, type, \"notnull\" AND dflt_value IS NULL AND NOT is_rowid, "
        "is_rowid OR (SELECT strict FROM pragma_table_list($1)) FROM (SELECT *, pk AND NOT EXISTS "
        "(SELECT 1 FROM pragma_index_list($1) WHERE origin = 'pk') AS is_rowid FROM pragma_table_info($1))";
    enum { NAME, TYPE, REQUIRED, ENFORCED, CELLS };
    struct cells cells = {.arena = arena};
    if (!sqlite_execute(db, sql, (const char *[]){table.name, NULL}, &cells, err)) return false;
    *count = cells.count / CELLS;
    *columns = ARENA_ARRAY(arena, struct table_column, *count);
    for (size_t i = 0; i < *count; i++) {
        const char **row = cells.items + CELLS * i;
        bool enforced = row[ENFORCED] && *row[ENFORCED] == '1';
        (*columns)[i] = (struct table_column){.name = row[NAME],
                                              .type = row[TYPE],
                                              .refused_types = enforced ? types_refused_by(row[TYPE]) : 0,
                                              .required = *row[REQUIRED] == '1',
                                              .stored = sqlite_stored_type(row[TYPE], enforced)};
    }
    return true;
}

static bool run_row(const struct sqlite_file *file, sqlite3_stmt *statement, const struct batch *rows, uint32_t row,
                    struct error *err) {
    bool done = true;
    for (int i = 0; done && i < sqlite3_bind_parameter_count(statement); i++)
        done = sqlite_bind_value(statement, i + 1, rows->columns[i], row) == SQLITE_OK;
    done = (done && sqlite3_step(statement) == SQLITE_DONE) || sqlite_fail_step(file, err);
    (void)sqlite3_reset(statement);
    return done;
}

static const char *parameter_list(struct arena *arena, const struct target *target) {
    struct buffer sql = {.arena = arena};
    for (size_t i = 0; i < target->schema->field_count; i++) buffer_printf(&sql, "%s?%zu", i ? ", " : "", i + 1);
    return buffer_text(&sql);
}

bool sqlite_load_begin(struct database *db, const struct target *target, struct error *err) {
    struct sqlite_file *file = (struct sqlite_file *)db;
    AUTO_ARENA struct arena *arena = arena_new();
    file->active = sqlite_prepare(file,
                                  arena_printf(arena, "INSERT INTO %s (%s) VALUES (%s)", target->table,
                                               sql_column_list(arena, target), parameter_list(arena, target)),
                                  err);
    return file->active != NULL;
}

bool sqlite_load_rows(struct database *db, const struct target *target, const struct batch *rows, struct error *err) {
    (void)target;
    const struct sqlite_file *file = (struct sqlite_file *)db;
    FOR_EACH_ROW (row, rows->selection)
        if (!run_row(file, file->active, rows, row, err)) return false;
    return true;
}

bool sqlite_load_end(struct database *db, bool abandon, struct error *err) {
    (void)err;
    sqlite_end_statement((struct sqlite_file *)db);
    return !abandon;
}

struct merging {
    struct sqlite_file *file;
    struct arena *arena;
    const struct merge_round *round;
    uint32_t change;
    struct column **sequence; /* One slot each, for the table's row. */
    sqlite3_stmt *remove, *update, *insert;
    const char *misfit; /* Set when the table's own row has a sequence that cannot be read. */
};

/* The SQL function weir_wins. SQLite's own order would put '10.5' before '9.5', and tell spellings of a time apart. */
static void change_wins(sqlite3_context *call, int count, sqlite3_value **values) {
    struct merging *merging = sqlite3_user_data(call);
    size_t used = arena_used(merging->arena);
    for (int i = 0; i < count; i++) {
        column_set_null(merging->sequence[i], 0);
        if (sqlite_read_value(merging->arena, values[i], merging->sequence[i], 0)) continue;
        const struct merge_shape *shape = &merging->round->shape;
        const struct field *field = &shape->schema->fields[shape->sequence[i]];
        const char *text = (const char *)sqlite3_value_text(values[i]);
        merging->misfit = arena_printf(merging->arena, "'%s' in '%s', which is no %s",
                                       value_excerpt(merging->arena, str_of(text ? text : "")), field->name,
                                       type_name(merging->arena, field->type));
        sqlite3_result_error_code(call, SQLITE_MISMATCH);
        return;
    }
    sqlite3_result_int(call, merge_wins(merging->round, merging->change, merging->sequence, 0));
    arena_rewind(merging->arena, used);
}

static bool prepare_merging(struct merging *merging, const struct target *target, struct selection changes,
                            struct error *err) {
    struct arena *arena = merging->arena;
    const struct merge_shape *shape = &merging->round->shape;
    struct buffer same = {.arena = arena}, sequence = {.arena = arena}, set = {.arena = arena};
    for (size_t i = 0; i < shape->key_count; i++)
        buffer_printf(&same, "%s%s = ?%zu", i ? " AND " : "", target->columns[shape->key[i]], shape->key[i] + 1);
    merging->sequence = ARENA_ARRAY(arena, struct column *, shape->sequence_count);
    for (size_t i = 0; i < shape->sequence_count; i++) {
        buffer_printf(&sequence, "%s%s", i ? ", " : "", target->columns[shape->sequence[i]]);
        merging->sequence[i] = column_new(arena, shape->schema->fields[shape->sequence[i]].type, 1);
    }
    for (size_t i = 0; i < shape->schema->field_count; i++)
        if (!merge_is_key(shape, i) && !(changes.count && merge_leaves(merging->round, changes.rows[0], i)))
            buffer_printf(&set, "%s%s = ?%zu", set.length ? ", " : "", target->columns[i], i + 1);

    /* CASE keeps the comparison from being made for the rows of other keys. */
    const char *key = buffer_text(&same), *table = target->table;
    const char *where =
        arena_printf(arena, "WHERE %s AND CASE WHEN %s THEN weir_wins(%s) END", key, key, buffer_text(&sequence));
    const char *update = arena_printf(arena, "UPDATE %s SET %s %s", table, buffer_text(&set), where);
    const char *insert =
        arena_printf(arena, "INSERT INTO %s (%s) SELECT %s WHERE NOT EXISTS (SELECT 1 FROM %s WHERE %s)", table,
                     sql_column_list(arena, target), parameter_list(arena, target), table, key);
    struct sqlite_file *file = merging->file;
    if (sqlite3_create_function(file->handle, "weir_wins", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, merging, change_wins,
                                NULL, NULL) != SQLITE_OK)
        return sqlite_fail(file, err);
    return (merging->remove = sqlite_prepare(file, arena_printf(arena, "DELETE FROM %s %s", table, where), err)) &&
           (!set.length || (merging->update = sqlite_prepare(file, update, err))) &&
           (merging->insert = sqlite_prepare(file, insert, err));
}

static void warn_of_scan(struct sqlite_file *file, const struct target *target, sqlite3_stmt *statement) {
    if (file->warned_of_scan || sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_FULLSCAN_STEP, true) < LONG_SCAN)
        return;
    file->warned_of_scan = true;
    report(file->base.context->reporter, REPORT_WARNING,
           "the table %s has no index on the merge key, so each change reads all of it; create one", target->table);
}

static bool apply(struct merging *merging, const struct target *target, struct selection changes, bool deletes,
                  struct error *err) {
    struct sqlite_file *file = merging->file;
    const struct batch *rows = merging->round->changes;
    sqlite3_stmt *first = deletes ? merging->remove : merging->update;
    FOR_EACH_ROW (change, changes) {
        if (merging->round->deletes[change] != deletes) continue;
        merging->change = change;
        if (first && !run_row(file, first, rows, change, err)) return false;
        if (first) warn_of_scan(file, target, first);
        if (deletes || (first && sqlite3_changes(file->handle))) continue;
        if (!run_row(file, merging->insert, rows, change, err)) return false;
        if (merging->round->unchanged && sqlite3_changes(file->handle)) merge_note_insert(merging->round, change);
    }
    return true;
}

bool sqlite_merge(struct database *db, const struct target *target, const struct merge_round *round,
                  struct selection changes, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct merging merging = {(struct sqlite_file *)db, arena, round};
    bool merged = prepare_merging(&merging, target, changes, err) && apply(&merging, target, changes, true, err) &&
                  apply(&merging, target, changes, false, err);
    (void)sqlite3_finalize(merging.remove);
    (void)sqlite3_finalize(merging.update);
    (void)sqlite3_finalize(merging.insert);
    if (merged || !merging.misfit) return merged;
    return error_set(err, ERR_TRANSIENT,
                     "a row of the table %s has %s, so no change can be compared with it; correct that row",
                     target->table, merging.misfit);
}
