#include "connectors/delta/write/schema_text.h"

#include "connectors/common/formats/widening.h"
#include "core/json/exact_cast.h"
#include "core/json/json_read.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"

/* Spark refuses these in a table without column mapping. */
#define BARRED_IN_NAMES " ,;{}()\n\t="

bool delta_takes_name(const char *name) { return *name && !strpbrk(name, BARRED_IN_NAMES); }

static bool check_names(const struct field *field, struct error *err) {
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

static void put_type(struct buffer *out, const struct type *type);

static void put_field(struct buffer *out, const struct field *field) {
    buffer_append_text(out, out->data[out->length - 1] == '[' ? "{\"name\":" : ",{\"name\":");
    json_append_string(out, str_of(field->name));
    buffer_append_text(out, ",\"type\":");
    put_type(out, field->type);
    buffer_append_text(out, ",\"nullable\":true,\"metadata\":{}}");
}

static void put_type(struct buffer *out, const struct type *type) {
    static const char *const names[] = {[TYPE_TINYINT] = "byte",
                                        [TYPE_SMALLINT] = "short",
                                        [TYPE_INT] = "integer",
                                        [TYPE_BIGINT] = "long",
                                        [TYPE_STRUCT] = NULL};
    if (type->id == TYPE_STRUCT) {
        buffer_append_text(out, "{\"type\":\"struct\",\"fields\":[");
        for (size_t i = 0; i < type->field_count; i++) put_field(out, &type->fields[i]);
        buffer_append_text(out, "]}");
    } else if (type->id == TYPE_ARRAY) {
        buffer_append_text(out, "{\"type\":\"array\",\"elementType\":");
        put_type(out, type->fields[0].type);
        buffer_append_text(out, ",\"containsNull\":true}");
    } else if (type->id == TYPE_MAP) {
        buffer_append_text(out, "{\"type\":\"map\",\"keyType\":");
        put_type(out, type->fields[0].type);
        buffer_append_text(out, ",\"valueType\":");
        put_type(out, type->fields[1].type);
        buffer_append_text(out, ",\"valueContainsNull\":true}");
    } else {
        const char *name = names[type->id] ? names[type->id] : type_name(out->arena, type);
        buffer_printf(out, "\"%s\"", name);
    }
}

const char *delta_schema_text(const struct type *type, struct arena *arena) {
    struct buffer out = {.arena = arena};
    put_type(&out, type);
    return buffer_text(&out);
}

/* Extending: the table's JSON is copied while it is walked beside both types. */

struct extension {
    struct buffer out;
    bool may_add, widens, added;
    struct error *err;
};

/* One column, field, element, key or value, as the table and the rows have it. */
struct place {
    const char *path;
    const struct type *table, *incoming;
    const struct delta_nullability *allowed, *written;
};

static const char *path_to(struct arena *arena, const struct place *place, const char *name) {
    return *place->path ? arena_printf(arena, "%s.%s", place->path, name) : name;
}

static struct place place_of_child(struct arena *arena, const struct place *place, size_t in_table, size_t incoming) {
    return (struct place){path_to(arena, place, place->table->fields[in_table].name),
                          place->table->fields[in_table].type, place->incoming->fields[incoming].type,
                          &place->allowed->children[in_table],
                          place->written ? &place->written->children[incoming] : NULL};
}

static bool extend_type(struct extension *extension, struct str json, const struct place *place);

static void put_raw(struct buffer *out, struct str json) { buffer_append(out, json.data, json.length); }

static void put_member_key(struct buffer *out, struct str key) {
    if (out->data[out->length - 1] != '{') buffer_append_char(out, ',');
    json_append_string(out, key);
    buffer_append_char(out, ':');
}

static bool extend_field(struct extension *extension, struct str json, const struct place *parent, size_t index) {
    struct buffer *out = &extension->out;
    const char *name = parent->table->fields[index].name;
    int incoming = type_find_field(parent->incoming, name);
    if (incoming < 0) {
        put_raw(out, json);
        return parent->allowed->children[index].nullable ||
               error_set(
                   extension->err, ERR_FATAL,
                   "the table's column '%s' is NOT NULL, and the rows have no such column; add it with a `set` step",
                   path_to(out->arena, parent, name));
    }
    struct place place = place_of_child(out->arena, parent, index, (size_t)incoming);
    buffer_append_char(out, '{');
    for (struct str key, value; json_next(out->arena, &json, &key, &value);) {
        put_member_key(out, key);
        if (!str_equal(key, STR("type")))
            put_raw(out, value);
        else if (!extend_type(extension, value, &place))
            return false;
    }
    buffer_append_char(out, '}');
    return true;
}

static bool extend_fields(struct extension *extension, struct str json, const struct place *place) {
    struct buffer *out = &extension->out;
    buffer_append_char(out, '[');
    struct str key, value;
    for (size_t i = 0; i < place->table->field_count && json_next(out->arena, &json, &key, &value); i++) {
        if (i) buffer_append_char(out, ',');
        if (!extend_field(extension, value, place, i)) return false;
    }
    for (size_t i = 0; i < place->incoming->field_count; i++) {
        const struct field *field = &place->incoming->fields[i];
        if (type_find_field(place->table, field->name) >= 0) continue;
        if (!extension->may_add)
            return error_set(
                extension->err, ERR_FATAL,
                "the table has no column '%s'; set `merge_schema: true` to add it, or drop it from the rows",
                path_to(out->arena, place, field->name));
        put_field(out, field);
        extension->added = true;
    }
    buffer_append_char(out, ']');
    return true;
}

static bool check_fit(struct extension *extension, const struct place *place) {
    const struct type *table = place->table, *incoming = place->incoming;
    if (place->written && place->written->nullable && !place->allowed->nullable)
        return error_set(extension->err, ERR_FATAL, "the table's column '%s' became NOT NULL while rows were written",
                         place->path);
    if (type_is_nested(table) ? table->id == incoming->id
                              : type_equal(table, incoming) || (!place->written && type_holds_all(table, incoming)))
        return true;
    const char *wanted = ddl_type_text(extension->out.arena, table);
    return error_set(extension->err, ERR_FATAL,
                     "column '%s' is %s in the table and %s in the rows; write to a new table or, if that changes none "
                     "of its values, cast it to %s",
                     place->path, wanted, ddl_type_text(extension->out.arena, incoming), wanted);
}

static bool extend_member(struct extension *extension, struct str key, struct str json, const struct place *place) {
    enum type_id id = place->table->id;
    if (id == TYPE_STRUCT && str_equal(key, STR("fields"))) return extend_fields(extension, json, place);
    bool is_value = id == TYPE_MAP && str_equal(key, STR("valueType"));
    if (is_value || (id != TYPE_STRUCT && str_equal(key, id == TYPE_MAP ? STR("keyType") : STR("elementType")))) {
        struct place child = place_of_child(extension->out.arena, place, is_value, is_value);
        return extend_type(extension, json, &child);
    }
    put_raw(&extension->out, json);
    return true;
}

static bool extend_type(struct extension *extension, struct str json, const struct place *place) {
    struct buffer *out = &extension->out;
    if (extension->widens && type_widens_to(out->arena, place->table, place->incoming)) {
        put_type(out, place->incoming);
        return extension->added = true;
    }
    if (!check_fit(extension, place)) return false;
    if (!type_is_nested(place->table)) {
        put_raw(out, json);
        return true;
    }
    buffer_append_char(out, '{');
    for (struct str key, value; json_next(out->arena, &json, &key, &value);) {
        put_member_key(out, key);
        if (!extend_member(extension, key, value, place)) return false;
    }
    buffer_append_char(out, '}');
    return true;
}

const char *delta_schema_extend(const char *text, const struct delta_schema *schema,
                                const struct delta_incoming *incoming, struct arena *arena, struct error *err) {
    struct extension extension = {
        .out.arena = arena, .may_add = incoming->may_add, .widens = incoming->widens, .err = err};
    struct place root = {"", schema->type, incoming->type, &schema->nullability, incoming->written};
    struct str json;
    bool parsed = json_parse(arena, str_of(text), &json);
    ASSERT(parsed); /* `schema` came from it. */
    if (!extend_type(&extension, json, &root)) return NULL;
    return extension.added ? buffer_text(&extension.out) : text;
}
