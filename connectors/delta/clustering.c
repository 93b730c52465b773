#include "connectors/delta/clustering.h"

#include "connectors/delta/json.h"
#include "connectors/delta/protocol.h"
#include "core/json/json_write.h"

#define PROVIDER "liquid"
#define CUBE_ID_TAG "ZCUBE_ID"
#define CUBE_COLUMNS_TAG "ZCUBE_ZORDER_BY"

static const char *text_of(struct arena *arena, struct str string) {
    struct str text = json_string_text(arena, string);
    return arena_strndup(arena, text.data, text.length);
}

/* Spark writes an array of names, and the specification's example has a bare one. Empty for anything else. */
static struct lake_path read_path(struct str value, struct arena *arena) {
    const char **names = NULL;
    size_t count = 0;
    if (json_is(value, JSON_STRING)) ARENA_PUSH(arena, names, count, text_of(arena, value));
    if (!json_is(value, JSON_ARRAY)) return (struct lake_path){names, count};
    for (struct str key, name; json_next(arena, &value, &key, &name);) {
        if (!json_is(name, JSON_STRING)) return (struct lake_path){0};
        ARENA_PUSH(arena, names, count, text_of(arena, name));
    }
    return (struct lake_path){names, count};
}

static bool read_columns(const struct lake_schema *schema, const char *text, struct arena *arena,
                         struct lake_columns *columns, struct error *err) {
    struct str object, list = {0};
    if (json_parse(arena, str_of(text), &object)) list = json_member(arena, object, "clusteringColumns");
    if (!json_is(list, JSON_ARRAY)) return error_set(err, ERR_FATAL, "it has no list of clusteringColumns");
    for (struct str key, value; json_next(arena, &list, &key, &value);) {
        struct lake_path path = read_path(value, arena);
        struct lake_column column;
        if (!path.count) return error_set(err, ERR_FATAL, "one of its clusteringColumns is no name");
        if (!lake_column_find(schema->type, path, true, arena, &column, err)) return false;
        ARENA_PUSH(arena, columns->items, columns->count, column);
    }
    return !columns->count || !schema->partition_count || error_set(err, ERR_FATAL, "the table is partitioned too");
}

bool delta_clustering_read(const struct delta_snapshot *snapshot, struct arena *arena, struct lake_columns *columns,
                           struct error *err) {
    *columns = (struct lake_columns){0};
    const char *text = delta_snapshot_domain(snapshot, DELTA_CLUSTERING_DOMAIN);
    if (!text || !delta_has_feature(snapshot->protocol, "clustering") ||
        read_columns(snapshot->schema, text, arena, columns, err))
        return true;
    err->kind = ERR_FATAL;
    return error_prefix(err, "the table's " DELTA_CLUSTERING_DOMAIN " is damaged; set it again with CLUSTER BY");
}

const char *delta_clustering_text(const struct type *table, struct lake_columns columns, struct arena *arena) {
    struct buffer out = {.arena = arena};
    buffer_append_text(&out, "{\"clusteringColumns\":[");
    for (size_t i = 0; i < columns.count; i++) {
        const struct type *type = table;
        for (size_t level = 0; level < columns.items[i].depth; level++) {
            const struct field *field = &type->fields[columns.items[i].places[level]];
            buffer_append_text(&out, level ? "," : i ? ",[" : "[");
            json_append_string(&out, str_of(field_physical_name(field)));
            type = field->type;
        }
        buffer_append_char(&out, ']');
    }
    buffer_append_text(&out, "],\"domainName\":\"" DELTA_CLUSTERING_DOMAIN "\"}");
    return buffer_text(&out);
}

const char *delta_column_names(struct lake_columns columns, struct arena *arena) {
    struct buffer out = {.arena = arena};
    buffer_append_char(&out, '[');
    for (size_t i = 0; i < columns.count; i++) {
        if (i) buffer_append_char(&out, ',');
        json_append_string(&out, str_of(columns.items[i].name));
    }
    buffer_append_char(&out, ']');
    return buffer_text(&out);
}

const char *delta_cube_of(const struct lake_file *file, const char *names, bool *is_foreign) {
    const char *id = string_map_get(file->tags, CUBE_ID_TAG), *by = string_map_get(file->tags, CUBE_COLUMNS_TAG);
    /* A clustered file without these tags is in a layout that only its writer knows. */
    *is_foreign = (file->clustering_provider && (strcmp(file->clustering_provider, PROVIDER) != 0 || !id || !by)) ||
                  (id && by && strcmp(by, names) != 0);
    return by ? id : NULL;
}

void delta_cube_mark(struct lake_files *files, const char *names) {
    const struct string_pair tags[] = {{CUBE_ID_TAG, lake_new_id(files->arena)}, {CUBE_COLUMNS_TAG, names}};
    struct string_map copy = string_map_copy(files->arena, (struct string_map){tags, COUNT_OF(tags)});
    for (size_t i = 0; i < files->count; i++) {
        files->items[i].tags = copy;
        files->items[i].clustering_provider = PROVIDER;
    }
}
