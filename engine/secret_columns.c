#include "engine/secret_columns.h"

#include "config/secret_list.h"
#include "core/json/json_read.h"
#include "core/json/json_write.h"

static bool has_secrets(struct field field) { return field.from_secret || schema_has_secrets(field.type); }

bool schema_has_secrets(const struct type *schema) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (has_secrets(schema->fields[i])) return true;
    return false;
}

/* Of two fields with one name, one that has secrets. NULL for none. */
static const struct field *find_field(const struct type *schema, const char *name) {
    const struct field *found = NULL;
    for (size_t i = 0; i < schema->field_count; i++)
        if (name_equal(schema->fields[i].name, name) && (!found || has_secrets(schema->fields[i])))
            found = &schema->fields[i];
    return found;
}

static void append_object(struct buffer *out, struct str rest, const struct type *schema) {
    buffer_append_char(out, '{');
    size_t start = out->length;
    for (struct str key, value; json_next(out->arena, &rest, &key, &value);) {
        if (out->length > start) buffer_append_char(out, ',');
        json_append_string(out, key);
        buffer_append_char(out, ':');
        const struct field *field = find_field(schema, arena_strndup(out->arena, key.data, key.length));
        if (field && (!has_secrets(*field) || json_kind_of(value) == JSON_NULL))
            buffer_append(out, value.data, value.length);
        else if (field && !field->from_secret && json_kind_of(value) == JSON_OBJECT)
            append_object(out, value, field->type);
        else
            json_append_string(out, STR("***"));
    }
    buffer_append_char(out, '}');
}

struct str json_hide_secrets(struct arena *arena, struct str json, const struct type *schema) {
    if (!schema_has_secrets(schema)) return json;
    struct str object;
    if (!json_parse(arena, json, &object) || json_kind_of(object) != JSON_OBJECT) return STR("{}");
    struct buffer out = {.arena = arena};
    append_object(&out, object, schema);
    return buffer_str(&out);
}

const char *message_hide_secrets(struct arena *arena, const char *message, const struct batch *batch, uint32_t row) {
    struct secret_list values = {0};
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        const struct column *column = batch->columns[i];
        if (batch->schema->fields[i].from_secret && column && column->type->layout == LAYOUT_STR && column->valid[row])
            secret_list_add(&values, column->str[row], arena);
    }
    return values.count ? secret_list_hide(&values, message, arena) : message;
}
