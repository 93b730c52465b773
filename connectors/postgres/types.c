/* weir's types as PostgreSQL's, and back. */
#include "connectors/postgres/connection.h"
#include "core/json/exact_cast.h"

#include <stdlib.h>

/* The numbers of built-in types never change. */
enum { OID_JSON = 114, OID_JSONB = 3802 };
#define TYPMOD_OFFSET 4
/* As Spark reads a numeric that has no precision. */
#define FREE_NUMERIC_SCALE 18

static const struct known_type {
    enum type_id id;
    const char *name;
    Oid oid, array_oid; /* 0 where such a value is not read as this type. */
} known_types[] = {
    {TYPE_STRING, "text", 25, 1009},
    {TYPE_STRING, "varchar", 1043, 1015},
    {TYPE_BOOLEAN, "boolean", 16, 1000},
    {TYPE_TINYINT, "smallint"},
    {TYPE_SMALLINT, "smallint", 21, 1005},
    {TYPE_INT, "integer", 23, 1007},
    {TYPE_BIGINT, "bigint", 20, 1016},
    {TYPE_FLOAT, "real", 700, 1021},
    {TYPE_DOUBLE, "double precision", 701, 1022},
    {TYPE_DECIMAL, "numeric", 1700, 1231},
    {TYPE_BINARY, "bytea", 17},
    {TYPE_DATE, "date", 1082, 1182},
    {TYPE_TIMESTAMP, "timestamptz", 1184, 1185},
    {TYPE_TIMESTAMP_NTZ, "timestamp", 1114, 1115},
    {TYPE_INTERVAL_TIME, "interval"},
    {TYPE_INTERVAL_MONTH, "interval"},
};

const char *postgres_column_type(struct arena *arena, const struct type *type) {
    if (type->id == TYPE_ARRAY && !type_is_nested(type->fields[0].type))
        return arena_printf(arena, "%s[]", postgres_column_type(arena, type->fields[0].type));
    if (type_is_nested(type)) return "jsonb";
    if (type->id == TYPE_DECIMAL) return arena_printf(arena, "numeric(%d,%d)", type->precision, type->scale);
    for (size_t i = 0; i < COUNT_OF(known_types); i++)
        if (known_types[i].id == type->id) return known_types[i].name;
    return "text";
}

/* `name` is that of a type, or of a domain's base. The server reads no "1.0" as an integer. */
static unsigned types_refused_by(const char *name) {
    const unsigned no_numbers = TYPES_OF_TIMES | TYPES_NESTED | 1U << TYPE_BOOLEAN | 1U << TYPE_BINARY;
    if (!strcmp(name, "int2") || !strcmp(name, "int4") || !strcmp(name, "int8"))
        return no_numbers | 1U << TYPE_FLOAT | 1U << TYPE_DOUBLE;
    if (!strcmp(name, "numeric") || !strcmp(name, "float4") || !strcmp(name, "float8")) return no_numbers;
    if (!strcmp(name, "bool")) return TYPES_OF_TIMES | TYPES_NESTED | 1U << TYPE_BINARY;
    if (!strcmp(name, "date") || !strcmp(name, "timestamp") || !strcmp(name, "timestamptz"))
        return no_numbers & ~TYPES_OF_TIMES;
    return 0;
}

static const struct type *decimal_of(struct arena *arena, int typmod) {
    if (typmod < TYPMOD_OFFSET) return type_decimal(arena, DECIMAL_MAX_PRECISION, FREE_NUMERIC_SCALE);
    int precision = (typmod - TYPMOD_OFFSET) >> 16, scale = (typmod - TYPMOD_OFFSET) & 0xffff;
    return precision <= DECIMAL_MAX_PRECISION && scale <= precision ? type_decimal(arena, precision, scale)
                                                                    : type_of(TYPE_STRING);
}

static struct result_column column_of(struct arena *arena, const char *name, Oid oid, int typmod) {
    struct result_column column = {arena_strdup(arena, name), type_of(TYPE_STRING),
                                   oid != OID_JSON && oid != OID_JSONB};
    for (size_t i = 0; i < COUNT_OF(known_types); i++) {
        const struct known_type *known = &known_types[i];
        if (oid != known->oid && oid != known->array_oid) continue;
        column.type = known->id == TYPE_DECIMAL ? decimal_of(arena, typmod) : type_of(known->id);
        if (oid == known->array_oid) column.type = type_array(arena, column.type);
        column.needs_json = column.type->id != TYPE_STRING;
    }
    return column;
}

/* A numeric without a precision keeps every number. */
static const struct type *stored_type(struct arena *arena, Oid oid, int typmod) {
    const struct type *type = column_of(arena, "", oid, typmod).type;
    const struct type *simple = type->id == TYPE_ARRAY ? type->fields[0].type : type;
    return simple->id == TYPE_STRING || (simple->id == TYPE_DECIMAL && typmod < TYPMOD_OFFSET) ? NULL : type;
}

/* The server rounds a number to its column's digits, and cuts a time down to its date. */
static const struct type *narrowed(struct arena *arena, const struct type *stored, const struct type *given) {
    if (stored->id == TYPE_ARRAY && given->id == TYPE_ARRAY)
        return type_array(arena, narrowed(arena, stored->fields[0].type, given->fields[0].type));
    bool rounds = type_is_numeric(stored) && type_is_numeric(given) && !type_holds_all(stored, given);
    return rounds || (stored->id == TYPE_DATE && type_is_datetime(given)) ? stored : given;
}

const struct type *postgres_held_type(struct arena *arena, const struct table_column *column,
                                      const struct type *given) {
    const struct type *held = narrowed(arena, column->stored, given);
    return type_equal(held, given) ? given : held;
}

bool postgres_describe_table(struct database *db, struct arena *arena, struct table_name table,
                             struct table_column **columns, size_t *count, struct error *err) {
    /* A rule, or a trigger before the insert of each row (type 7), may fill in any column. */
    const char *sql =
        "SELECT attname, b.typname, attnotnull AND NOT atthasdef AND attidentity = '' AND t.typdefault IS NULL AND "
        "NOT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = attrelid AND tgtype & 7 = 7) AND "
        "NOT EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = attrelid), t.typcategory = 'A', "
        "format_type(atttypid, atttypmod), b.oid, greatest(atttypmod, t.typtypmod) FROM pg_catalog.pg_attribute JOIN "
        "pg_catalog.pg_type t ON t.oid = atttypid "
        "JOIN pg_catalog.pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid) "
        "WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
    enum { NAME, BASE_TYPE, REQUIRED, IS_ARRAY, TYPE, OID, TYPMOD, CELLS };
    struct cells cells = {.arena = arena};
    if (!postgres_execute(db, sql, (const char *[]){table.sql, NULL}, &cells, err)) return false;
    *count = cells.count / CELLS;
    *columns = ARENA_ARRAY(arena, struct table_column, *count);
    for (size_t i = 0; i < *count; i++) {
        const char **row = cells.items + CELLS * i;
        bool holds_instants = !strcmp(row[BASE_TYPE], "timestamptz") || !strcmp(row[BASE_TYPE], "_timestamptz");
        (*columns)[i] = (struct table_column){
            .name = row[NAME],
            .type = row[TYPE],
            .refused_types = types_refused_by(row[BASE_TYPE]),
            .required = *row[REQUIRED] == 't',
            .form = {*row[IS_ARRAY] == 't', holds_instants},
            .stored = stored_type(arena, (Oid)strtoul(row[OID], NULL, 10), (int)strtol(row[TYPMOD], NULL, 10))};
    }
    return true;
}

bool postgres_describe_query(struct database *db, struct arena *arena, const char *sql, struct result_column **columns,
                             size_t *count, struct error *err) {
    AUTO_RESULT PGresult *result =
        postgres_query((struct postgres *)db, arena_printf(arena, "%s LIMIT 0", sql), NULL, err);
    if (!result) return false;
    *count = (size_t)PQnfields(result);
    *columns = ARENA_ARRAY(arena, struct result_column, *count);
    for (int i = 0; i < PQnfields(result); i++)
        (*columns)[i] = column_of(arena, PQfname(result, i), PQftype(result, i), PQfmod(result, i));
    return true;
}
