/* What the catalog says about a sink's table, apart from its columns: how rows get in, and what would refuse all. */
#include "connectors/postgres/connection.h"

#include <stdio.h>

const char *postgres_name_list(struct arena *arena, const struct target *target, const size_t *places, size_t count) {
    struct buffer names = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&names, "%s%s", i ? "." : "", target->columns[places ? places[i] : i]);
    return buffer_text(&names);
}

bool postgres_require_policy(const struct postgres *pg, const struct target *target, const char *command,
                             struct error *err) {
    if (!pg->table.has_row_security || strstr(pg->table.policies, "ALL") || strstr(pg->table.policies, command))
        return true;
    return error_set(err, ERR_FATAL,
                     "the table %s has row-level security, and no policy lets this user %s any row; add one with "
                     "CREATE POLICY",
                     target->table, command);
}

/* `name` gets the query's one value, or "" for a null. */
static bool ask_for(struct postgres *pg, const char *sql, const char *const *values, char name[static TRAIT_SIZE],
                    struct error *err) {
    AUTO_RESULT PGresult *result = postgres_query(pg, sql, values, err);
    if (result) (void)snprintf(name, TRAIT_SIZE, "%s", PQntuples(result) ? PQgetvalue(result, 0, 0) : "");
    return result != NULL;
}

static bool find_policies(struct postgres *pg, const struct target *target, struct error *err) {
    const char *sql =
        "SELECT string_agg(DISTINCT CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' "
        "WHEN 'd' THEN 'DELETE' ELSE 'ALL' END, ' ') FROM pg_catalog.pg_policy, unnest(polroles) AS role WHERE "
        "polrelid = $1::regclass AND polpermissive AND CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END";
    return ask_for(pg, sql, (const char *[]){target->table, NULL}, pg->table.policies, err);
}

/* Once for a connection, since it takes longer than a small batch. */
static bool find_serial_index(struct postgres *pg, const struct target *target, struct error *err) {
    const char *sql =
        "SELECT min(relname::text) FROM pg_catalog.pg_index JOIN pg_catalog.pg_class i ON i.oid = indexrelid "
        "JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = indkey[0] WHERE indrelid = $1::regclass AND "
        "indisunique AND indnkeyatts = 1 AND attname <> ALL (parse_ident($2)) AND EXISTS (SELECT FROM "
        "pg_catalog.pg_depend JOIN pg_catalog.pg_sequence ON seqrelid = objid WHERE refobjid = indrelid AND "
        "refobjsubid = attnum)";
    if (pg->knows_serial_index) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    const char *written = postgres_name_list(arena, target, NULL, target->schema->field_count);
    pg->knows_serial_index = ask_for(pg, sql, (const char *[]){target->table, written, NULL}, pg->serial_index, err);
    return pg->knows_serial_index;
}

bool postgres_examine(struct database *db, const struct target *target, bool replaces, struct error *err) {
    /* A view is a table with a rule. */
    const char *sql = "SELECT relhasrules, row_security_active(oid) FROM pg_catalog.pg_class WHERE oid = $1::regclass";
    struct postgres *pg = (struct postgres *)db;
    AUTO_RESULT PGresult *result = postgres_query(pg, sql, (const char *[]){target->table, NULL}, err);
    if (!result) return false;
    if (!PQntuples(result)) return error_set(err, ERR_TRANSIENT, "the table %s was dropped meanwhile", target->table);
    struct table_traits *table = &pg->table;
    table->has_row_security = result_is_true(result, 1);
    table->needs_insert = result_is_true(result, 0) || table->has_row_security;
    return find_serial_index(pg, target, err) && (!table->has_row_security || find_policies(pg, target, err)) &&
           postgres_require_policy(pg, target, "INSERT", err) &&
           (!replaces || postgres_require_policy(pg, target, "DELETE", err)) &&
           (!table->needs_insert || postgres_create_like(db, STAGED, target, target->table, err));
}
