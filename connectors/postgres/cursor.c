/* Reads a query through a cursor, and takes its rows singly, so that libpq holds one at a time. */
#include "connectors/common/database/row_slab.h"
#include "connectors/common/database/sql_text.h"
#include "connectors/postgres/connection.h"
#include "core/base/hash.h"
#include "core/json/json_read.h"
#include "core/os/clock.h"
#include "core/text/hex.h"
#include "core/text/number_text.h"
#include "core/values/value_read.h"

#include <stdlib.h>

/* In several statements, so that statement_timeout does not limit the size of a table. */
#define FETCH "FETCH 4096 FROM lookup"

enum { OID_BOOLEAN = 16, OID_BYTEA = 17 };

/*
 * Every commit on the server changes its snapshot. The rows of a view, a foreign table or a policy can change without
 * one, and a child table may be foreign, so those have a new version each time.
 */
bool postgres_version(struct database *db, const char *table, uint64_t *version, struct error *err) {
    const char *sql = "SELECT txid_current_snapshot() FROM pg_catalog.pg_class WHERE oid = to_regclass($1) AND "
                      "relkind IN ('r', 'm') AND NOT relhassubclass AND NOT row_security_active(oid)";
    AUTO_ARENA struct arena *arena = arena_new();
    struct cells snapshot = {.arena = arena};
    if (table &&
        !(postgres_begin(db, false, err) && postgres_execute(db, sql, (const char *[]){table, NULL}, &snapshot, err) &&
          database_run(db, "COMMIT", err)))
        return false;
    *version = snapshot.count ? hash_bytes(str_of(snapshot.items[0])) : random_u64();
    return true;
}

bool postgres_read_begin(struct database *db, const char *sql, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    ((struct postgres *)db)->fetch = FETCH_DUE;
    return database_run(db, arena_printf(arena, "DECLARE lookup NO SCROLL CURSOR FOR %s", sql), err);
}

/*
 * Spells what only PostgreSQL has. An infinite time is the first or the last of the years 1 to 9999, as Spark reads it,
 * and the year 1 BC is the year 0. A DECIMAL has no NaN or infinity, and as in a CAST they are null: NULL `data`.
 */
static struct str respelled(struct postgres *pg, struct arena *arena, const char *column, enum type_id id,
                            struct str text) {
    if (id == TYPE_DECIMAL) {
        if (!text.length || is_digit(text.data[text.length - 1])) return text;
        if (!str_is_word(text, "NaN") && !str_is_word(text, "Infinity") && !str_is_word(text, "-Infinity")) return text;
        if (!pg->warned_of_null)
            report(pg->base.context->reporter, REPORT_WARNING,
                   "the database's column '%s' has %.*s, which is null as a DECIMAL; to keep it, make the column a "
                   "DOUBLE in `schema`",
                   column, STR_ARGS(text));
        pg->warned_of_null = true;
        return (struct str){0};
    }
    if (!(TYPES_OF_TIMES & 1U << id)) return text;
    if (str_is_word(text, "infinity")) return id == TYPE_DATE ? STR("9999-12-31") : STR("9999-12-31T23:59:59.999Z");
    if (str_is_word(text, "-infinity")) return id == TYPE_DATE ? STR("0001-01-01") : STR("0001-01-01T00:00:00Z");
    if (text.length < 3 || memcmp(text.data + text.length - 3, " BC", 3) != 0) return text;
    char *rest;
    long year = strtol(text.data, &rest, 10) - 1;
    int length = (int)(text.data + text.length - 3 - rest);
    return str_of(arena_printf(arena, "%s%04ld%.*s", year ? "-" : "", year, length, rest));
}

/* The same for each string in a JSON array of times or numbers, which have no quotes inside. */
static struct str respelled_array(struct postgres *pg, struct arena *arena, const char *column, enum type_id id,
                                  struct str json) {
    if (id != TYPE_DECIMAL && !(TYPES_OF_TIMES & 1U << id)) return json;
    struct buffer out = {.arena = arena};
    const char *at = json.data;
    for (const char *open, *close; (open = strchr(at, '"')) && (close = strchr(open + 1, '"')); at = close + 1) {
        struct str value = respelled(pg, arena, column, id, (struct str){open + 1, (size_t)(close - open - 1)});
        buffer_append(&out, at, (size_t)(open - at));
        if (value.data)
            buffer_printf(&out, "\"%.*s\"", STR_ARGS(value));
        else
            buffer_append_text(&out, "null");
    }
    buffer_append_text(&out, at);
    return str_of(buffer_text(&out));
}

/* As weir's readers spell it, and in `arena` if the column may keep a view of it. */
static struct str cell_text(struct arena *arena, struct str text, Oid oid, const struct type *type) {
    if (oid == OID_BOOLEAN) return *text.data == 't' ? STR("true") : STR("false");
    if (type->layout != LAYOUT_STR && !type_is_nested(type)) return text;
    if (oid != OID_BYTEA || type->id != TYPE_BINARY || text.length < 2)
        return (struct str){arena_strndup(arena, text.data, text.length), text.length};
    return hex_decode(arena, (struct str){text.data + 2, text.length - 2}); /* After the \x. */
}

/* readers[i] is for a nested column. */
static bool read_row(struct postgres *pg, const PGresult *result, struct json_reader *const *readers,
                     struct row_slab *slab, struct error *err) {
    const struct value_rules rules = {.zone = pg->base.zone};
    size_t bytes = 0;
    for (size_t i = 0; i < slab->column_count; i++) {
        struct column *column = slab->columns[i];
        struct str text = {PQgetvalue(result, 0, (int)i), (size_t)PQgetlength(result, 0, (int)i)};
        if (!text.length && PQgetisnull(result, 0, (int)i)) continue;
        bytes += text.length;
        if (bytes > slab->largest_row) return row_slab_refuse_row(err);
        text = cell_text(slab->arena, text, PQftype(result, (int)i), column->type);
        text = column->type->id == TYPE_ARRAY
                   ? respelled_array(pg, slab->arena, slab->names[i], column->type->fields[0].type->id, text)
                   : respelled(pg, slab->arena, slab->names[i], column->type->id, text);
        if (!text.data) continue;
        if (readers[i] ? json_read(readers[i], text, column, slab->rows) != JSON_READ
                       : !value_read_text(&rules, text, column, slab->rows))
            return sql_misfit(err, slab->names[i], column->type, text);
    }
    slab->rows++;
    return true;
}

bool postgres_read_rows(struct database *db, struct row_slab *slab, struct error *err) {
    struct postgres *pg = (struct postgres *)db;
    struct json_reader **readers = ARENA_ARRAY(slab->arena, struct json_reader *, slab->column_count);
    for (size_t i = 0; i < slab->column_count; i++)
        if (type_is_nested(slab->columns[i]->type))
            readers[i] = json_reader_new(slab->arena, slab->columns[i]->type, &(struct json_read_options){db->zone});
    while (pg->fetch != FETCH_ENDED && row_slab_has_room(slab)) {
        bool is_first = pg->fetch == FETCH_DUE;
        AUTO_RESULT PGresult *row = NULL;
        if ((is_first && !postgres_query_by_row(pg, FETCH, err)) || !postgres_next_row(pg, &row, err)) return false;
        pg->fetch = row ? FETCH_GIVING : is_first ? FETCH_ENDED : FETCH_DUE;
        if (row && !read_row(pg, row, readers, slab, err)) return false;
    }
    return true;
}
