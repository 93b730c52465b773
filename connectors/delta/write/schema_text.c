#include "connectors/delta/write/schema_text.h"

#include "connectors/common/formats/inference/widening.h"
#include "core/json/exact_cast.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"
#include "core/text/utf8.h"

#include <jansson.h>

/* Spark refuses these in a table without column mapping. */
#define BARRED_IN_NAMES " ,;{}()\n\t="

bool delta_takes_name(const char *name) {
    return *name && !strpbrk(name, BARRED_IN_NAMES) && utf8_is_valid(str_of(name));
}

static bool check_names(const struct field *field, struct error *err) {
    int valid = (int)utf8_valid_length(str_of(field->name));
    if (field->name[valid])
        return error_set(
            err, ERR_CONFIG,
            "Delta cannot hold a name that is not valid UTF-8 after '%.*s'; rename it with AS in a `select`", valid,
            field->name);
    if (!delta_takes_name(field->name))
        return error_set(err, ERR_CONFIG,
                         "Delta cannot hold the name '%s', which is empty or has a space or one of ,;{}()=; rename it "
                         "with AS in a `select`",
                         field->name);
    for (size_t i = 0; i < field->type->field_count; i++)
        if (!check_names(&field->type->fields[i], err)) return false;
    return true;
}

bool delta_check_field(struct field field, struct error *err) {
    if (type_contains(field.type, TYPE_VOID))
        return error_set(
            err, ERR_CONFIG,
            "column '%s' holds a bare NULL, and Delta needs its type; write CAST(NULL AS STRING) or the like",
            field.name);
    if (type_contains(field.type, TYPE_INTERVAL_TIME) || type_contains(field.type, TYPE_INTERVAL_MONTH))
        return error_set(err, ERR_CONFIG,
                         "column '%s' holds an INTERVAL, which Delta lacks; cast it to BIGINT or STRING", field.name);
    return check_names(&field, err);
}

static json_t *type_json(const struct type *type, struct arena *arena);

static json_t *field_json(const struct field *field, struct arena *arena) {
    return json_pack("{ss so sb s{}}", "name", field->name, "type", type_json(field->type, arena), "nullable", true,
                     "metadata");
}

static json_t *type_json(const struct type *type, struct arena *arena) {
    static const char *const names[TYPE_STRUCT] = {
        [TYPE_TINYINT] = "byte", [TYPE_SMALLINT] = "short", [TYPE_INT] = "integer", [TYPE_BIGINT] = "long"};
    if (type->id == TYPE_ARRAY)
        return json_pack("{ss so sb}", "type", "array", "elementType", type_json(type->fields[0].type, arena),
                         "containsNull", true);
    if (type->id == TYPE_MAP)
        return json_pack("{ss so so sb}", "type", "map", "keyType", type_json(type->fields[0].type, arena), "valueType",
                         type_json(type->fields[1].type, arena), "valueContainsNull", true);
    if (type->id != TYPE_STRUCT) return json_string(names[type->id] ? names[type->id] : type_name(arena, type));
    json_t *fields = json_array();
    for (size_t i = 0; i < type->field_count; i++) {
        if (json_array_append_new(fields, field_json(&type->fields[i], arena)) == 0) continue;
        json_decref(fields);
        return NULL;
    }
    return json_pack("{ss so}", "type", "struct", "fields", fields);
}

static int append_json(const char *bytes, size_t length, void *out) {
    buffer_append(out, bytes, length);
    return 0;
}

/* When jansson has failed, the text is empty, and delta_schema_parse reports it. */
static const char *json_text(const json_t *json, struct arena *arena) {
    struct buffer out = {.arena = arena};
    return json_dump_callback(json, append_json, &out, JSON_COMPACT) == 0 ? buffer_text(&out) : "";
}

const char *delta_schema_text(const struct type *type, struct arena *arena) {
    json_auto_t *json = type_json(type, arena);
    return json_text(json, arena);
}

/* Extending: the table's JSON is edited in place while it is walked beside both types. */

struct extension {
    const struct delta_incoming *incoming;
    struct arena *arena;
    bool has_changed;
    const char *user_type; /* The path of the user-defined type that is being walked, or NULL. */
    struct error *err;
};

static const char *path_to(const struct extension *extension, const char *path, const char *name) {
    return *path ? arena_printf(extension->arena, "%s.%s", path, name) : name;
}

/*
 * `status` is from the jansson call that made the change. Spark takes the fields of a user-defined type from its class,
 * so it would not see a change to them, and would drop the new values when it rewrote a file.
 */
static bool note_change(struct extension *extension, int status, const char *path) {
    extension->has_changed = true;
    if (extension->user_type)
        return error_set(extension->err, ERR_FATAL,
                         "column '%s' has a user-defined type, so the table cannot add or change '%s'; make the rows "
                         "match the table",
                         extension->user_type, path);
    return status == 0 || error_set(extension->err, ERR_FATAL, "column '%s' cannot be written as JSON", path);
}

static bool extend_type(struct extension *extension, json_t *parent, const char *key, const struct field *table,
                        const struct field *incoming, const char *parent_path);

static bool extend_struct(struct extension *extension, json_t *json, const struct type *table,
                          const struct type *incoming, const char *path) {
    json_t *list = json_object_get(json, "fields");
    for (size_t i = 0; i < table->field_count; i++) {
        const struct field *field = &table->fields[i];
        int at = type_find_field(incoming, field->name);
        if (at < 0 && field->not_null)
            return error_set(
                extension->err, ERR_FATAL,
                "the table's column '%s' is NOT NULL, and the rows have no such column; add it with a `set` step",
                path_to(extension, path, field->name));
        if (at >= 0 && !extend_type(extension, json_array_get(list, i), "type", field, &incoming->fields[at], path))
            return false;
    }
    for (size_t i = 0; i < incoming->field_count; i++) {
        const struct field *field = &incoming->fields[i];
        if (type_find_field(table, field->name) >= 0) continue;
        const char *inner = path_to(extension, path, field->name);
        if (!extension->incoming->may_add && !extension->user_type)
            return error_set(
                extension->err, ERR_FATAL,
                "the table has no column '%s'; set `merge_schema: true` to add it, or drop it from the rows", inner);
        if (!note_change(extension, json_array_append_new(list, field_json(field, extension->arena)), inner))
            return false;
    }
    return true;
}

static bool check_fit(const struct extension *extension, const struct type *table, const struct type *incoming,
                      const char *path) {
    if (type_is_nested(table)
            ? table->id == incoming->id
            : type_equal(table, incoming) || (!extension->incoming->is_written && type_holds_all(table, incoming)))
        return true;
    const char *wanted = ddl_type_text(extension->arena, table);
    return error_set(extension->err, ERR_FATAL,
                     "column '%s' is %s in the table and %s in the rows; write to a new table or, if that changes none "
                     "of its values, cast it to %s",
                     path, wanted, ddl_type_text(extension->arena, incoming), wanted);
}

/* `table` and `incoming` are one column, field, element, key or value. Its type is the member `key` of `parent`. */
static bool extend_type(struct extension *extension, json_t *parent, const char *key, const struct field *table,
                        const struct field *incoming, const char *parent_path) {
    const struct type *type = table->type;
    const char *path = path_to(extension, parent_path, table->name);
    if (extension->incoming->widens && type_widens_to(extension->arena, type, incoming->type))
        return note_change(extension, json_object_set_new(parent, key, type_json(incoming->type, extension->arena)),
                           path);
    if (extension->incoming->is_written && table->not_null && !incoming->not_null)
        return error_set(extension->err, ERR_FATAL, "the table's column '%s' became NOT NULL while rows were written",
                         path);
    if (!check_fit(extension, type, incoming->type, path)) return false;
    json_t *json = json_object_get(parent, key);
    struct extension in_user_type = {extension->incoming, extension->arena, .user_type = path, .err = extension->err};
    for (; json_object_get(json, "sqlType"); extension = &in_user_type) json = json_object_get(json, "sqlType");
    if (type->id == TYPE_STRUCT) return extend_struct(extension, json, type, incoming->type, path);
    for (size_t i = 0; i < type->field_count; i++) {
        const char *member = type->id == TYPE_ARRAY ? "elementType" : i ? "valueType" : "keyType";
        if (!extend_type(extension, json, member, &type->fields[i], &incoming->type->fields[i], path)) return false;
    }
    return true;
}

const char *delta_schema_extend(const char *text, const struct lake_schema *schema,
                                const struct delta_incoming *incoming, struct arena *arena, struct error *err) {
    struct extension extension = {incoming, arena, .err = err};
    /* Whole numbers must keep their digits. With one beyond 64 bits this is NULL, and only a change then fails. */
    json_auto_t *json = json_loads(json_repaired(arena, text), JSON_ALLOW_NUL, NULL);
    if (!extend_struct(&extension, json, schema->type, incoming->type, "")) return NULL;
    return extension.has_changed ? json_text(json, arena) : text;
}
