#include "connectors/common/database/sql_text.h"

#include "core/text/ddl.h"
#include "core/values/value_read.h"

const char *sql_quote(struct arena *arena, const char *name) {
    struct buffer out = {.arena = arena};
    buffer_append_quoted(&out, name, '"');
    return buffer_text(&out);
}

struct table_name table_name_of(struct arena *arena, const char *schema, const char *name) {
    const char *quoted = sql_quote(arena, name);
    return (struct table_name){schema, name,
                               schema ? arena_printf(arena, "%s.%s", sql_quote(arena, schema), quoted) : quoted};
}

/* Moves `*at` past the part. NULL when its quote is not closed. */
static const char *take_name_part(struct arena *arena, const char **at, bool ends_at_dot) {
    const char *text = *at;
    if (*text != '"') {
        *at += ends_at_dot ? strcspn(text, ".") : strlen(text);
        return arena_strndup(arena, text, (size_t)(*at - text));
    }
    struct buffer part = {.arena = arena};
    for (text++; *text != '"' || *++text == '"'; text++) {
        if (!*text) return NULL;
        buffer_append_char(&part, *text);
    }
    *at = text;
    return buffer_text(&part);
}

bool table_name_bind(const struct connector_binding *binding, const struct dialect *dialect, struct snippet text,
                     struct table_name *name) {
    if (*text.text == '"' || strstr(text.text, ".\""))
        text = sql_quote_variables(text, dialect->syntax, binding->arena);
    const char *at = text.text, *schema = NULL;
    const char *last = take_name_part(binding->arena, &at, dialect->has_schemas);
    if (last && *at == '.' && dialect->has_schemas) {
        at++;
        schema = last;
        last = take_name_part(binding->arena, &at, true);
    }
    if (!last || !*last || *at || (schema && !*schema))
        return diagnose(binding->diagnostics, snippet_pos(text, 0), "'%s' is not a table's name; write %s", text.text,
                        dialect->has_schemas ? "NAME or SCHEMA.NAME, with a part that holds a dot in double quotes"
                                             : "the name alone");
    if (MAX(strlen(last), schema ? strlen(schema) : 0) > dialect->longest_name)
        return diagnose(binding->diagnostics, snippet_pos(text, 0),
                        "the database would cut this name off after %zu bytes; choose a shorter one",
                        dialect->longest_name);
    *name = table_name_of(binding->arena, schema, last);
    return true;
}

const char *sql_column_list(struct arena *arena, const struct target *target) {
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < target->schema->field_count; i++)
        buffer_printf(&out, "%s%s", i ? ", " : "", target->columns[i]);
    return buffer_text(&out);
}

bool sql_misfit(struct error *err, const char *column, const struct type *type, struct str text) {
    AUTO_ARENA struct arena *arena = arena_new();
    return error_set(err, ERR_DATA, "column '%s' wants %s, but the database has '%s'", column,
                     ddl_type_text(arena, type), value_excerpt(arena, text));
}
