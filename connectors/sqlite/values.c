/* weir's values as SQLite's, and back. Times are text in UTC, as SQLite's own functions write and read them. */
#include "connectors/sqlite/connection.h"
#include "core/base/memory.h"
#include "core/json/exact_cast.h"
#include "core/json/json_read.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"
#include "core/values/value_read.h"
#include "core/values/value_text.h"

#include <math.h>

/* A numeric column keeps a fraction as a double, which holds this many digits. */
#define EXACT_DIGITS 15

const char *sqlite_column_type(struct arena *arena, const struct type *type) {
    if (type_is_integer(type)) return "INTEGER";
    switch (type->id) {
    case TYPE_FLOAT:
    case TYPE_DOUBLE: return "REAL";
    case TYPE_BINARY: return "BLOB";
    case TYPE_DECIMAL: return type->precision <= EXACT_DIGITS ? ddl_type_text(arena, type) : "TEXT";
    case TYPE_BOOLEAN:
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ: return ddl_type_text(arena, type);
    default: return "TEXT";
    }
}

const struct type *sqlite_declared_type(struct arena *arena, const char *declared) {
    /* Like SQLite, it looks for parts of words. The first that is found counts. */
    static const struct {
        const char *part;
        enum type_id id;
    } parts[] = {
        {"INT", TYPE_BIGINT},         {"CHAR", TYPE_STRING},        {"CLOB", TYPE_STRING},
        {"TEXT", TYPE_STRING},        {"BLOB", TYPE_BINARY},        {"REAL", TYPE_DOUBLE},
        {"FLOA", TYPE_DOUBLE},        {"DOUB", TYPE_DOUBLE},        {"BOOL", TYPE_BOOLEAN},
        {"_NTZ", TYPE_TIMESTAMP_NTZ}, {"DATETIME", TYPE_TIMESTAMP}, {"TIMESTAMP", TYPE_TIMESTAMP},
        {"DATE", TYPE_DATE},          {"DECIMAL", TYPE_DOUBLE},     {"NUMERIC", TYPE_DOUBLE},
    };
    if (!declared) return NULL;
    struct error ignored;
    const struct type *exact = strchr(declared, '(') ? ddl_parse_type(snippet_of(declared), arena, &ignored) : NULL;
    if (exact && exact->id == TYPE_DECIMAL) return exact;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcasestr(declared, parts[i].part)) return type_of(parts[i].id);
    return NULL;
}

const struct type *sqlite_stored_type(const char *declared, bool enforced) {
    if (strcasestr(declared, "INT")) return type_of(TYPE_BIGINT);
    if (strcasestr(declared, "CHAR") || strcasestr(declared, "CLOB") || strcasestr(declared, "TEXT"))
        return type_of(TYPE_STRING);
    if (!*declared || strcasestr(declared, "BLOB") || (enforced && strcasecmp(declared, "ANY") == 0)) return NULL;
    bool is_real = strcasestr(declared, "REAL") || strcasestr(declared, "FLOA") || strcasestr(declared, "DOUB");
    return type_of(is_real ? TYPE_DOUBLE : TYPE_BIGINT); /* NUMERIC stores as INTEGER does. */
}

/* An integer column keeps a fraction as a double, unless its type is enforced. As text, a double has 15 digits. */
const struct type *sqlite_held_type(struct arena *arena, const struct table_column *column, const struct type *given) {
    (void)arena;
    const struct type *stored = column->stored;
    if (stored->id == TYPE_STRING) return type_is_floating(given) ? stored : given;
    if (!type_is_numeric(given) || type_holds_all(stored, given)) return given;
    if (stored->id == TYPE_BIGINT && column->refused_types) return stored;
    if (given->id == TYPE_DECIMAL && given->precision > EXACT_DIGITS)
        return given->scale ? type_of(TYPE_DOUBLE) : stored;
    return type_is_integer(given) ? stored : given;
}

static int bind_text(sqlite3_stmt *statement, int parameter, struct str text, sqlite3_destructor_type lifetime) {
    return sqlite3_bind_text64(statement, parameter, text.data ? text.data : "", text.length, lifetime, SQLITE_UTF8);
}

int sqlite_bind_value(sqlite3_stmt *statement, int parameter, const struct column *column, uint32_t row) {
    const struct type *type = column->type;
    if (!column->valid[row]) return sqlite3_bind_null(statement, parameter);
    if (type_is_integer(type) || type->id == TYPE_BOOLEAN)
        return sqlite3_bind_int64(statement, parameter, column->i64[row]);
    /* SQLite would turn NaN into null, so that goes as text. */
    if (type->layout == LAYOUT_F64 && !isnan(column->f64[row]))
        return sqlite3_bind_double(statement, parameter, column->f64[row]);
    if (type->id == TYPE_STRING) return bind_text(statement, parameter, column->str[row], SQLITE_STATIC);
    if (type->id == TYPE_BINARY) {
        struct str bytes = column->str[row];
        return sqlite3_bind_blob64(statement, parameter, bytes.data ? bytes.data : "", bytes.length, SQLITE_STATIC);
    }
    if (type_is_nested(type)) {
        AUTO_BUFFER struct buffer json = {0};
        json_append_value(&json, column, row, (struct json_style){0});
        return bind_text(statement, parameter, buffer_str(&json), SQLITE_TRANSIENT);
    }
    char text[VALUE_TEXT_MAX];
    const char *end = value_text_put(text, column, row, time_zone_utc());
    return bind_text(statement, parameter, (struct str){text, (size_t)(end - text)}, SQLITE_TRANSIENT);
}

bool sqlite_read_value(struct arena *arena, sqlite3_value *value, struct column *column, uint32_t row) {
    const struct type *type = column->type;
    int stored = sqlite3_value_type(value);
    if (stored == SQLITE_NULL) return true;
    if (stored == SQLITE_INTEGER && (type_is_integer(type) || type->id == TYPE_BOOLEAN)) {
        int64_t number = sqlite3_value_int64(value);
        column_set_i64(column, row, type->id == TYPE_BOOLEAN ? number != 0 : number);
        return type->id == TYPE_BOOLEAN || integer_fits(type->id, number);
    }
    if (stored == SQLITE_FLOAT && type->layout == LAYOUT_F64) {
        double number = sqlite3_value_double(value);
        column_set_f64(column, row, type->id == TYPE_FLOAT ? (float)number : number);
        return true;
    }
    const char *bytes = stored == SQLITE_BLOB ? sqlite3_value_blob(value) : (const char *)sqlite3_value_text(value);
    size_t length = (size_t)sqlite3_value_bytes(value);
    if (!bytes && (length || stored != SQLITE_BLOB)) mem_exhausted(); /* Only an empty blob has no bytes. */
    struct str text = {arena_strndup(arena, bytes ? bytes : "", length), length};
    if (!type_is_nested(type)) return value_read_text(&(struct value_rules){time_zone_utc()}, text, column, row);
    struct json_reader *json = json_reader_new(arena, type, &(struct json_read_options){time_zone_utc()});
    return json_read(json, text, column, row) == JSON_READ;
}
