/*
 * Changes are copied into temporary tables with the target's own column types, and applied by DELETE, UPDATE and
 * INSERT. Unlike ON CONFLICT, that needs no unique index, and checks no constraint of a change that loses.
 *
 * Each statement has a snapshot of its own, so a row that another writer adds between UPDATE and INSERT is missed by
 * both. Merges of weir's therefore take turns, by an advisory lock, which also keeps them from deadlocking. Any other
 * writer shows as a duplicate key, or as a change that neither was written nor lost, and the statements are then run
 * again with the table locked. Without a unique index it would not show, so the table is locked from the start.
 */
#include "connectors/common/database/delivery.h"
#include "connectors/common/database/sql_text.h"
#include "connectors/common/database/targets.h"
#include "connectors/postgres/connection.h"

#include <stdlib.h>

#define UPSERTS "pg_temp._weir_upserts"
#define DELETES "pg_temp._weir_deletes"
/* The planner assumes about this many rows of a table that it knows nothing about. */
#define ROWS_WORTH_ANALYZING 1000

/* A delete carries only its key and sequence, so that nothing else in it can be refused. */
static struct target deletes_target(struct arena *arena, const struct target *target, const struct merge_shape *shape) {
    size_t count = shape->key_count + shape->sequence_count;
    struct field *fields = ARENA_ARRAY(arena, struct field, count);
    const char **columns = ARENA_ARRAY(arena, const char *, count);
    struct column_form *forms = ARENA_ARRAY(arena, struct column_form, count);
    for (size_t i = 0; i < count; i++) {
        fields[i] = shape->schema->fields[merge_compared_column(shape, i)];
        columns[i] = target->columns[merge_compared_column(shape, i)];
        forms[i] = target->forms[merge_compared_column(shape, i)];
    }
    return (struct target){DELETES, type_struct(arena, fields, count), columns, forms, .is_temporary = true};
}

/* Readers go on, but other writers and VACUUM wait. */
static bool lock_table(struct postgres *pg, struct arena *arena, const struct target *target, struct error *err) {
    return !pg->table.may_lock ||
           database_run(&pg->base, arena_printf(arena, "LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE", target->table),
                        err);
}

static bool await_turn(struct postgres *pg, struct arena *arena, const struct target *target,
                       const struct merge_shape *shape, struct error *err) {
    /* Rules and inheritance put rows where the table's own index does not see them. */
    const char *sql =
        "SELECT relkind <> 'f' AND has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE'), "
        "NOT relhasrules AND (relkind = 'p' OR NOT relhassubclass) AND EXISTS (SELECT FROM pg_catalog.pg_index "
        "WHERE indrelid = c.oid AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND "
        "indexprs IS NULL AND NOT EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND "
        "attnum = ANY (indkey[0:indnkeyatts - 1]) AND attname <> ALL (parse_ident($2)))), "
        "pg_advisory_xact_lock(" ADVISORY_KEY ", c.oid::int) FROM pg_catalog.pg_class c WHERE c.oid = $1::regclass";
    const char *key = postgres_name_list(arena, target, shape->key, shape->key_count);
    AUTO_RESULT PGresult *table = postgres_query(pg, sql, (const char *[]){target->table, key, NULL}, err);
    if (!table) return false;
    pg->table.may_lock = result_is_true(table, 0);
    pg->table.has_locked = pg->table.may_lock && !result_is_true(table, 1);
    if (!pg->table.has_locked) return true;
    if (!pg->warned_of_lock)
        report(pg->base.context->reporter, REPORT_WARNING,
               "no unique index on the merge key covers all rows of %s, so each batch locks out other writers and "
               "VACUUM; create one if you can",
               target->table);
    pg->warned_of_lock = true;
    return lock_table(pg, arena, target, err);
}

bool postgres_merge_prepare(struct database *db, const struct target *target, const struct merge_shape *shape,
                            struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct target deletes = deletes_target(arena, target, shape);
    struct postgres *pg = (struct postgres *)db;
    bool updates = shape->key_count < shape->schema->field_count;
    return postgres_require_policy(pg, target, "SELECT", err) &&
           (!updates || postgres_require_policy(pg, target, "UPDATE", err)) &&
           await_turn(pg, arena, target, shape, err) && postgres_create_like(db, UPSERTS, target, target->table, err) &&
           postgres_create_like(db, DELETES, &deletes, target->table, err);
}

/* Of the table's row `t` and the change `c`. */
static const char *same_key(struct arena *arena, const struct target *target, const struct merge_shape *shape) {
    struct buffer sql = {.arena = arena};
    for (size_t i = 0; i < shape->key_count; i++) {
        const char *column = target->columns[shape->key[i]];
        buffer_printf(&sql, "%st.%s = c.%s", i ? " AND " : "", column, column);
    }
    return buffer_text(&sql);
}

/* As merge_wins: a null in the table is lowest, and text is ordered by its bytes. */
static const char *change_wins(struct arena *arena, const struct target *target, const struct merge_shape *shape) {
    const char *sql = "true";
    for (size_t i = shape->sequence_count; i-- > 0;) {
        const char *column = target->columns[shape->sequence[i]];
        bool is_text = shape->schema->fields[shape->sequence[i]].type->id == TYPE_STRING;
        const char *value = is_text ? arena_printf(arena, "%s::text COLLATE \"C\"", column) : column;
        sql = arena_printf(arena, "(t.%s IS NULL OR c.%s > t.%s OR (c.%s = t.%s AND %s))", column, value, value, value,
                           value, sql);
    }
    return sql;
}

/* Empty when every column is in the key, or is left as it was. */
static const char *assignments(struct arena *arena, const struct target *target, const struct merge_round *round,
                               struct selection rows) {
    const struct merge_shape *shape = &round->shape;
    struct buffer sql = {.arena = arena};
    for (size_t i = 0; i < shape->schema->field_count; i++)
        if (!merge_is_key(shape, i) && !(rows.count && merge_leaves(round, rows.rows[0], i)))
            buffer_printf(&sql, "%s%s = c.%s", sql.length ? ", " : "", target->columns[i], target->columns[i]);
    return buffer_text(&sql);
}

static bool fill(struct database *db, struct arena *arena, const struct target *temporary, const struct batch *rows,
                 struct error *err) {
    return database_run(db, arena_printf(arena, "TRUNCATE %s", temporary->table), err) &&
           target_load(db, temporary, rows, err);
}

static bool analyze(struct database *db, struct arena *arena, const char *temporary, const struct target *target,
                    const struct merge_shape *shape, struct selection rows, struct error *err) {
    return rows.count < ROWS_WORTH_ANALYZING ||
           database_run(db, arena_printf(arena, "ANALYZE %s (%s)", temporary, target->columns[shape->key[0]]), err);
}

static bool apply_deletes(struct database *db, struct arena *arena, const struct target *target,
                          const struct merge_round *round, struct selection rows, struct error *err) {
    const struct merge_shape *shape = &round->shape;
    struct target temporary = deletes_target(arena, target, shape);
    struct batch *keys = batch_reshape(arena, round->changes, temporary.schema);
    keys->selection = rows;
    for (size_t i = 0; i < temporary.schema->field_count; i++)
        keys->columns[i] = round->changes->columns[merge_compared_column(shape, i)];
    return postgres_require_policy((struct postgres *)db, target, "DELETE", err) &&
           fill(db, arena, &temporary, keys, err) && analyze(db, arena, DELETES, target, shape, rows, err) &&
           database_run(db,
                        arena_printf(arena, "DELETE FROM %s AS t USING " DELETES " AS c WHERE %s AND %s", target->table,
                                     same_key(arena, target, shape), change_wins(arena, target, shape)),
                        err);
}

/* Adds the number of rows that the statement wrote or found to `*count`. */
static bool run_counting(struct postgres *pg, const char *sql, uint64_t *count, struct error *err) {
    AUTO_RESULT PGresult *result = postgres_query(pg, sql, NULL, err);
    if (result) *count += strtoull(PQcmdTuples(result), NULL, 10);
    return result != NULL;
}

/* With `all_placed`, it also says whether each change was written, or lost to the table's row. */
static bool upsert(struct postgres *pg, struct arena *arena, const struct target *target,
                   const struct merge_round *round, struct selection rows, bool *all_placed, struct error *err) {
    const struct merge_shape *shape = &round->shape;
    const char *same = same_key(arena, target, shape), *wins = change_wins(arena, target, shape);
    const char *table = target->table, *set = assignments(arena, target, round, rows);
    const char *update =
        arena_printf(arena, "UPDATE %s AS t SET %s FROM " UPSERTS " AS c WHERE %s AND %s", table, set, same, wins);
    const char *insert = arena_printf(arena,
                                      "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT * FROM " UPSERTS
                                      " AS c WHERE NOT EXISTS (SELECT FROM %s AS t WHERE %s)",
                                      table, sql_column_list(arena, target), table, same);
    const char *losers =
        arena_printf(arena, "SELECT FROM " UPSERTS " AS c JOIN %s AS t ON %s WHERE NOT %s", table, same, wins);
    uint64_t placed = 0, inserted = 0, count = rows.count;
    if ((*set && !run_counting(pg, update, &placed, err)) || !run_counting(pg, insert, &inserted, err)) return false;
    if (inserted) merge_note_insert(round, rows.rows[0]);
    placed += inserted;
    if (!all_placed) return true;
    if (*set && placed != count && !run_counting(pg, losers, &placed, err)) return false;
    *all_placed = !*set || placed == count;
    return true;
}

static bool apply_upserts(struct database *db, struct arena *arena, const struct target *target,
                          const struct merge_round *round, struct selection rows, struct error *err) {
    struct postgres *pg = (struct postgres *)db;
    const struct merge_shape *shape = &round->shape;
    struct target temporary = *target;
    temporary.table = UPSERTS;
    temporary.is_temporary = true;
    if (!fill(db, arena, &temporary, batch_narrow(arena, round->changes, rows), err) ||
        !analyze(db, arena, UPSERTS, target, shape, rows, err))
        return false;
    if (pg->table.has_locked) return upsert(pg, arena, target, round, rows, NULL, err);

    bool all_placed = false;
    if (!attempt_begin(db, err)) return false;
    bool done = upsert(pg, arena, target, round, rows, &all_placed, err);
    done = attempt_end(db, done, all_placed, err);
    if (done && all_placed) return true;
    /* Several changes that fail are halved and tried again anyway. */
    if (!done && !(err->kind == ERR_DATA && pg->met_duplicate && rows.count == 1)) return false;
    return lock_table(pg, arena, target, err) && upsert(pg, arena, target, round, rows, NULL, err);
}

static struct selection select_changes(const struct merge_round *round, struct arena *arena, struct selection changes,
                                       bool deletes) {
    uint32_t *rows = ARENA_ARRAY(arena, uint32_t, changes.count), count = 0;
    FOR_EACH_ROW (row, changes)
        if (round->deletes[row] == deletes) rows[count++] = row;
    return (struct selection){rows, count};
}

bool postgres_merge(struct database *db, const struct target *target, const struct merge_round *round,
                    struct selection changes, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct selection deletes = select_changes(round, arena, changes, true);
    struct selection upserts = select_changes(round, arena, changes, false);
    if (deletes.count && !apply_deletes(db, arena, target, round, deletes, err)) return false;
    /* With no change at all, the statements run to show whether the table itself fails them. */
    return (deletes.count && !upserts.count) || apply_upserts(db, arena, target, round, upserts, err);
}
