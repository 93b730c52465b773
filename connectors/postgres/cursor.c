/* Reads a query through a cursor, so that libpq holds one slab of it at a time. */
#include "connectors/database/sql_text.h"
#include "connectors/postgres/connection.h"
#include "core/json_read.h"
#include "core/value_read.h"

enum { OID_BOOLEAN = 16, OID_BYTEA = 17 };

bool postgres_read_begin(struct database *db, const char *sql, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    return database_run(db, arena_printf(arena, "DECLARE lookup NO SCROLL CURSOR FOR %s", sql), err);
}

static int hex_digit(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

/* As weir's readers spell it, and in `arena`. */
static struct str cell_text(struct arena *arena, const PGresult *result, int row, int index, const struct type *type) {
    const char *text = PQgetvalue(result, row, index);
    size_t length = (size_t)PQgetlength(result, row, index);
    Oid oid = PQftype(result, index);
    if (oid == OID_BOOLEAN) return *text == 't' ? STR("true") : STR("false");
    if (oid != OID_BYTEA || type->id != TYPE_BINARY || length < 2)
        return (struct str){arena_strndup(arena, text, length), length};
    length = length / 2 - 1;
    char *bytes = arena_alloc(arena, length);
    for (size_t i = 0; i < length; i++) bytes[i] = (char)(hex_digit(text[2 * i + 2]) * 16 + hex_digit(text[2 * i + 3]));
    return (struct str){bytes, length};
}

bool postgres_read_rows(struct database *db, struct arena *arena, struct column *const *columns,
                        const char *const *names, size_t count, uint32_t *rows, struct error *err) {
    AUTO_RESULT PGresult *result =
        postgres_query((struct postgres *)db, arena_printf(arena, "FETCH %d FROM lookup", BATCH_ROWS), NULL, err);
    if (!result) return false;
    *rows = (uint32_t)PQntuples(result);
    const struct value_rules rules = {.zone = db->zone};
    for (size_t i = 0; i < count; i++) {
        struct column *column = columns[i];
        struct json_reader *json = type_is_nested(column->type)
                                       ? json_reader_new(arena, column->type, &(struct json_read_options){db->zone})
                                       : NULL;
        for (uint32_t row = 0; row < *rows; row++) {
            if (PQgetisnull(result, (int)row, (int)i)) continue;
            struct str text = cell_text(arena, result, (int)row, (int)i, column->type);
            if (json ? json_read(json, text, column, row) != JSON_READ : !value_read_text(&rules, text, column, row))
                return sql_misfit(err, names[i], column->type, text);
        }
    }
    return true;
}
