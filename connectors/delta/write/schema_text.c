#include "connectors/delta/write/schema_text.h"

#include "connectors/common/lake/conform.h"
#include "connectors/delta/declared_rules.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"
#include "core/text/utf8.h"

#include <jansson.h>

#define MOST_SUMMARY_BYTES 400
/* Spark refuses these in a table without column mapping. */
#define BARRED_IN_NAMES " ,;{}()\n\t="

bool delta_takes_name(const char *name, bool is_mapped) {
    return *name && (is_mapped || !strpbrk(name, BARRED_IN_NAMES)) && utf8_is_valid(str_of(name));
}

static bool check_names(const struct field *field, bool is_mapped, struct error *err) {
    int valid = (int)utf8_valid_length(str_of(field->name));
    if (field->name[valid])
        return error_set(
            err, ERR_CONFIG,
            "Delta cannot hold a name that is not valid UTF-8 after '%.*s'; rename it with AS in a `select`", valid,
            field->name);
    if (!*field->name)
        return error_set(err, ERR_CONFIG, "Delta cannot hold an empty name; rename it with AS in a `select`");
    if (!delta_takes_name(field->name, is_mapped))
        return error_set(
            err, ERR_CONFIG,
            "without column mapping, Delta cannot hold the name '%s', which has a space or one of ,;{}()=; rename it "
            "with AS in a `select`, or give a new table `table_properties: {delta.columnMapping.mode: name}`",
            field->name);
    for (size_t i = 0; i < field->type->field_count; i++)
        if (!check_names(&field->type->fields[i], is_mapped, err)) return false;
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
    return check_names(&field, true, err);
}

/* How new fields are written. */
struct naming {
    struct arena *arena;
    int64_t *last_id;   /* NULL without column mapping. */
    bool keeps_mapping; /* A field keeps the physical name and the id that files have for it, if the id is free. */
};

static json_t *type_json(const struct type *type, struct naming naming);

static json_t *mapping_json(const struct field *field, struct naming naming) {
    if (!naming.last_id) return json_object();
    bool keeps = naming.keeps_mapping && field->physical_name && field->id > *naming.last_id;
    *naming.last_id = keeps ? field->id : *naming.last_id + 1;
    return json_pack("{sI ss}", "delta.columnMapping.id", (json_int_t)*naming.last_id,
                     "delta.columnMapping.physicalName",
                     keeps ? field->physical_name : arena_printf(naming.arena, "col-%s", lake_new_id(naming.arena)));
}

static json_t *field_json(const struct field *field, struct naming naming) {
    json_t *metadata = mapping_json(field, naming); /* Before those of the fields inside it. */
    return json_pack("{ss so sb so}", "name", field->name, "type", type_json(field->type, naming), "nullable", true,
                     "metadata", metadata);
}

static json_t *type_json(const struct type *type, struct naming naming) {
    static const char *const names[TYPE_STRUCT] = {
        [TYPE_TINYINT] = "byte", [TYPE_SMALLINT] = "short", [TYPE_INT] = "integer", [TYPE_BIGINT] = "long"};
    if (type->id == TYPE_ARRAY)
        return json_pack("{ss so sb}", "type", "array", "elementType", type_json(type->fields[0].type, naming),
                         "containsNull", true);
    if (type->id == TYPE_MAP) {
        json_t *key = type_json(type->fields[0].type, naming);
        return json_pack("{ss so so sb}", "type", "map", "keyType", key, "valueType",
                         type_json(type->fields[1].type, naming), "valueContainsNull", true);
    }
    if (type->id != TYPE_STRUCT) return json_string(names[type->id] ? names[type->id] : type_name(naming.arena, type));
    json_t *fields = json_array();
    for (size_t i = 0; i < type->field_count; i++) {
        if (json_array_append_new(fields, field_json(&type->fields[i], naming)) == 0) continue;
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
    json_auto_t *json = type_json(type, (struct naming){arena});
    return json_text(json, arena);
}

/* Extending: the table's JSON is edited in place while it is walked beside both types. */

struct extension {
    const struct delta_incoming *incoming;
    const struct schema_change *change;
    struct naming naming;
    struct arena *arena;
    size_t column; /* The one that is being walked. */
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
static bool note_change(struct extension *extension, int status, const char *path, const struct type *widened) {
    struct buffer *summary = extension->change->summary;
    if (summary->length < MOST_SUMMARY_BYTES) {
        buffer_printf(summary, "%s%s '%s'%s%s", summary->length ? ", " : "", widened ? "widened" : "added", path,
                      widened ? " to " : "", widened ? ddl_type_text(extension->arena, widened) : "");
        if (summary->length >= MOST_SUMMARY_BYTES) buffer_append_text(summary, ", and perhaps more");
    }
    extension->has_changed = true;
    if (extension->user_type)
        return error_set(extension->err, ERR_FATAL,
                         "column '%s' has a user-defined type, so the table cannot add or change '%s'; make the rows "
                         "match the table",
                         extension->user_type, path);
    return status == 0 || error_set(extension->err, ERR_FATAL, "column '%s' cannot be written as JSON", path);
}

/* Where a type stands: in the member `key` of `parent`, which is `field`, or is inside it at `inner_path`. */
struct json_place {
    json_t *parent, *field;
    const char *key, *inner_path;
};

static bool extend_type(struct extension *extension, struct json_place place, const struct field *table,
                        const struct field *incoming, const char *parent_path);

static bool add_field(struct extension *extension, json_t *list, const struct field *field, const char *path) {
    const struct delta_incoming *incoming = extension->incoming;
    if (incoming->is_written && field->physical_name && field->id <= incoming->known_id) return true;
    if (!incoming->may_add && !extension->user_type)
        return error_set(extension->err, ERR_FATAL,
                         "the table has no column '%s'; set `merge_schema: true` to add it, or drop it from the rows",
                         path);
    if (!check_names(field, extension->naming.last_id, extension->err)) {
        extension->err->kind = ERR_FATAL;
        return false;
    }
    return note_change(extension, json_array_append_new(list, field_json(field, extension->naming)), path, NULL);
}

static bool extend_struct(struct extension *extension, json_t *json, const struct type *table,
                          const struct type *incoming, const char *path) {
    const struct lake_schema *schema = extension->change->schema;
    json_t *list = json_object_get(json, "fields");
    for (size_t i = 0; i < table->field_count; i++) {
        const struct field *field = &table->fields[i];
        int at = type_find_field(incoming, field->name);
        if (table == schema->type) extension->column = i;
        if (at < 0 && field->not_null && !(table == schema->type && lake_supplied_of(&schema->rules, i)))
            return error_set(
                extension->err, ERR_FATAL,
                "the table's column '%s' is NOT NULL, and the rows have no such column; add it with a `set` step",
                path_to(extension, path, field->name));
        struct json_place place = {json_array_get(list, i), json_array_get(list, i), "type", ""};
        if (at >= 0 && !extend_type(extension, place, field, &incoming->fields[at], path)) return false;
    }
    for (const struct field *field = incoming->fields; field < incoming->fields + incoming->field_count; field++)
        if (type_find_field(table, field->name) < 0 &&
            !add_field(extension, list, field, path_to(extension, path, field->name)))
            return false;
    return true;
}

static bool check_fit(const struct extension *extension, const struct type *table, const struct type *incoming,
                      const char *path) {
    if (type_is_nested(table) ? table->id == incoming->id : lake_converts(incoming, table)) return true;
    const char *wanted = ddl_type_text(extension->arena, table);
    bool could_widen = !type_is_nested(incoming) && table->id != TYPE_VOID && delta_type_widens(table, incoming) &&
                       !extension->change->widening.is_enabled;
    return error_set(extension->err, ERR_FATAL,
                     "column '%s' is %s in the table and %s in the rows; write to a new table or, if that changes none "
                     "of its values, cast it to %s%s",
                     path, wanted, ddl_type_text(extension->arena, incoming), wanted,
                     could_widen ? ". For the table to take the wider type, set `merge_schema: true` and run `weir "
                                   "delta alter TABLE --set delta.enableTypeWidening=true`"
                                 : "");
}

/* Readers convert the older files by this record. Returns jansson's status. */
static int record_type_change(const struct extension *extension, struct json_place place, const struct type *from,
                              const struct type *to) {
    json_t *metadata = json_object_get(place.field, "metadata");
    if (!metadata) json_object_set_new(place.field, "metadata", metadata = json_object());
    json_t *changes = json_object_get(metadata, "delta.typeChanges");
    if (!changes && json_object_set_new(metadata, "delta.typeChanges", changes = json_array()) != 0) return -1;
    return json_array_append_new(changes, json_pack("{so so ss*}", "fromType", type_json(from, extension->naming),
                                                    "toType", type_json(to, extension->naming), "fieldPath",
                                                    *place.inner_path ? place.inner_path : NULL));
}

static bool widen(struct extension *extension, struct json_place place, const struct type *from, const struct type *to,
                  const char *path) {
    int status = json_object_set_new(place.parent, place.key, type_json(to, extension->naming));
    if (!status && extension->change->widening.is_enabled && from->id != TYPE_VOID && delta_type_widens(from, to))
        status = record_type_change(extension, place, from, to);
    return note_change(extension, status, path, to);
}

/* `table` and `incoming` are one column, field, element, key or value. */
static bool extend_type(struct extension *extension, struct json_place place, const struct field *table,
                        const struct field *incoming, const char *parent_path) {
    const struct type *type = table->type;
    const char *path = path_to(extension, parent_path, table->name);
    if (delta_widens(&extension->change->widening, extension->column, type, incoming->type))
        return widen(extension, place, type, incoming->type, path);
    if (!check_fit(extension, type, incoming->type, path)) return false;
    json_t *json = json_object_get(place.parent, place.key);
    struct extension in_user_type = *extension;
    in_user_type.user_type = path;
    for (; json_object_get(json, "sqlType"); extension = &in_user_type) json = json_object_get(json, "sqlType");
    if (type->id == TYPE_STRUCT) return extend_struct(extension, json, type, incoming->type, path);
    for (size_t i = 0; i < type->field_count; i++) {
        const char *part = type->id == TYPE_ARRAY ? "element" : i ? "value" : "key";
        struct json_place inner = {json, place.field, delta_part_member(type, i),
                                   path_to(extension, place.inner_path, part)};
        if (!extend_type(extension, inner, &type->fields[i], &incoming->type->fields[i], path)) return false;
    }
    return true;
}

/* Whole numbers must keep their digits. With one beyond 64 bits this is NULL, and only a change then fails. */
static json_t *load_for_editing(const char *text, struct arena *arena) {
    return json_loads(json_repaired(arena, text), JSON_ALLOW_NUL, NULL);
}

bool delta_schema_extend(struct schema_change *change, const struct delta_incoming *incoming, struct arena *arena,
                         struct error *err) {
    struct naming naming = {arena, change->schema->mapping ? &change->last_id : NULL, incoming->is_written};
    struct extension extension = {incoming, change, naming, arena, .err = err};
    json_auto_t *json = load_for_editing(change->text, arena);
    if (!extend_struct(&extension, json, change->schema->type, incoming->type, "")) return false;
    if (extension.has_changed) change->text = json_text(json, arena);
    return true;
}

const char *delta_schema_with_identities(const char *text, const struct lake_schema *schema, const bool *draws,
                                         int64_t next, struct arena *arena) {
    json_auto_t *json = load_for_editing(text, arena);
    for (size_t i = 0; i < schema->type->field_count; i++) {
        if (!draws[i]) continue;
        const struct lake_supplied *identity = lake_supplied_of(&schema->rules, i);
        json_t *metadata = json_object_get(json_array_get(json_object_get(json, "fields"), i), "metadata");
        json_object_set_new(metadata, DELTA_IDENTITY_MARK,
                            json_integer(lake_identity_value(identity, MIN(next - 1, lake_last_identity(identity)))));
    }
    return json_text(json, arena);
}
