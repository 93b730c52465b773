#include "connectors/delta/read/columns.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/read/read.h"
#include "connectors/delta/sameness.h"
#include "connectors/delta/write/schema_text.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"

#include <jansson.h>

/* In the checkpoint, the inferred schema is a JSON object: `version`, `mapping` and `schema`. */
static void write_inferred_schema(struct buffer *out, int64_t version, int mapping, const char *schema) {
    static const char *const modes[] = {[MAPPING_NONE] = "none", [MAPPING_BY_NAME] = "name", [MAPPING_BY_ID] = "id"};
    out->length = 0;
    buffer_printf(out, "{\"version\":%" PRId64 ",\"mapping\":\"%s\",\"schema\":", version, modes[mapping]);
    json_append_string(out, str_of(schema));
    buffer_append_char(out, '}');
}

struct str delta_inferred_schema_of(const struct type *columns, struct arena *arena) {
    struct buffer out = {.arena = arena};
    write_inferred_schema(&out, 0, MAPPING_NONE, delta_schema_text(columns, arena));
    return buffer_str(&out);
}

static bool read_inferred_schema(struct delta_columns *columns, struct str inferred, struct arena *arena,
                                 struct error *err) {
    json_auto_t *json = json_loadb(inferred.data, inferred.length, 0, NULL);
    struct string_pair mode = {DELTA_MAPPING_MODE, json_string_value(json_object_get(json, "mapping"))};
    struct delta_metadata metadata = {.schema = json_string_value(json_object_get(json, "schema")),
                                      .configuration = {&mode, 1}};
    columns->version = json_integer_value(json_object_get(json, "version"));
    columns->table = delta_schema_parse(&(struct delta_protocol){.reader_version = 2}, &metadata, arena, err);
    return columns->table != NULL;
}

/* The place in `type` of the field with the same physical name, or -1. */
static int find_physical(const struct type *type, const struct field *field) {
    for (size_t i = 0; i < type->field_count; i++)
        if (name_equal(field_physical_name(&type->fields[i]), field_physical_name(field))) return (int)i;
    return -1;
}

struct comparison {
    struct arena *arena;
    bool bound_is_old; /* If not, the pipeline has the new names already, and uses no dropped column. */
};

static const char *type_conflict(struct comparison how, const struct type *old, const struct type *new,
                                 const char *path);

static const char *field_conflict(struct comparison how, const struct type *old, const struct type *new,
                                  const char *prefix, const bool *needed) {
    for (size_t i = 0; i < old->field_count; i++) {
        const char *name = old->fields[i].name, *path = arena_printf(how.arena, "%s%s", prefix, name);
        int same = find_physical(new, &old->fields[i]);
        int bound = how.bound_is_old ? (int)i : same >= 0 ? same : type_find_field(new, name);
        if (bound < 0 || (needed && !needed[bound])) continue;
        if (same < 0) return arena_printf(how.arena, "column '%s' is dropped", path);
        const char *new_name = new->fields[same].name;
        if (how.bound_is_old && !name_equal(name, new_name))
            return arena_printf(how.arena, "column '%s' is renamed to '%s'", path, new_name);
        const char *conflict = type_conflict(how, old->fields[i].type, new->fields[same].type, path);
        if (conflict) return conflict;
    }
    return NULL;
}

static const char *type_conflict(struct comparison how, const struct type *old, const struct type *new,
                                 const char *path) {
    if (!type_is_nested(old) || old->id != new->id)
        return delta_type_widens(old, new) ? NULL
                                           : arena_printf(how.arena, "column '%s' changes from %s to %s", path,
                                                          ddl_type_text(how.arena, old), ddl_type_text(how.arena, new));
    if (old->id == TYPE_STRUCT) return field_conflict(how, old, new, arena_printf(how.arena, "%s.", path), NULL);
    const char *conflict = NULL;
    for (size_t i = 0; i < old->field_count && !conflict; i++)
        conflict = type_conflict(how, old->fields[i].type, new->fields[i].type, path);
    return conflict;
}

const char *delta_columns_conflict(const struct delta_columns *columns, const struct delta_snapshot *snapshot,
                                   struct arena *arena) {
    struct comparison how = {arena, snapshot->version > columns->version};
    const struct type *bound = columns->table->type, *other = snapshot->schema->type;
    return field_conflict(how, how.bound_is_old ? bound : other, how.bound_is_old ? other : bound, "", columns->needed);
}

void delta_columns_accept(struct delta_columns *columns, const struct delta_snapshot *snapshot) {
    if (!columns->table || !delta_same_columns(columns->table, snapshot->schema))
        write_inferred_schema(&columns->schema_change, snapshot->version, snapshot->schema->mapping,
                              snapshot->metadata->schema);
}

/* Lets a pipeline file name a column that was added while it was stopped. A failure here is only a warning. */
static void read_latest_schema(struct delta_columns *columns, const struct storage_place *place,
                               const struct connector_binding *binding) {
    struct error err;
    struct storage *storage = storage_open(place, NULL, &err);
    struct delta_snapshot *latest = storage ? delta_snapshot_load(storage, DELTA_LATEST, &err) : NULL;
    if (!latest) diagnose_warning(binding->diagnostics, node_pos(binding->node, "path"), "%s", err.message);
    bool exists = latest && latest->version >= 0;
    if (exists && (!columns->table || binding->is_table ||
                   (latest->version > columns->version && !delta_columns_conflict(columns, latest, binding->arena)))) {
        delta_columns_accept(columns, latest);
        if (columns->schema_change.length)
            columns->change_at_bind = arena_strdup(binding->arena, buffer_text(&columns->schema_change));
        buffer_free(&columns->schema_change);
    }
    delta_snapshot_free(latest);
    storage_close(storage);
}

static const struct type *with_change_columns(struct arena *arena, const struct type *type) {
    struct field *fields = ARENA_ARRAY(arena, struct field, type->field_count + 3);
    struct field *added = (struct field *)bytes_put(fields, type->fields, type->field_count * sizeof *fields);
    added[0] = (struct field){LAKE_CHANGE_TYPE, type_of(TYPE_STRING)};
    added[1] = (struct field){DELTA_COMMIT_VERSION, type_of(TYPE_BIGINT)};
    added[2] = (struct field){DELTA_COMMIT_TIMESTAMP, type_of(TYPE_TIMESTAMP)};
    return type_struct(arena, fields, type->field_count + 3);
}

static bool add_change_columns(struct delta_columns *columns, const struct connector_binding *binding) {
    const struct lake_schema *table = columns->table;
    struct lake_schema output = {table->format, with_change_columns(binding->arena, table->type), table->mapping,
                                 .rules = table->rules};
    columns->output = arena_copy(binding->arena, &output, sizeof output);
    for (size_t i = table->type->field_count; i < output.type->field_count; i++)
        if (type_find_field(table->type, output.type->fields[i].name) >= 0)
            return diagnose(binding->diagnostics, node_pos(binding->node, "change_feed"),
                            "the table has a column '%s' of its own, so it can have no change feed; drop or rename "
                            "that column where the table is written",
                            output.type->fields[i].name);
    return true;
}

bool delta_columns_bind(struct delta_columns *columns, struct source *source, const struct storage_place *place,
                        bool change_feed, const struct connector_binding *binding) {
    struct error err;
    bool good = !binding->inferred_schema.length ||
                read_inferred_schema(columns, binding->inferred_schema, binding->arena, &err);
    if (good && !(place->capabilities & STORE_REMOTE)) read_latest_schema(columns, place, binding);
    if (!good || (columns->change_at_bind &&
                  !read_inferred_schema(columns, str_of(columns->change_at_bind), binding->arena, &err)))
        return diagnose(binding->diagnostics, node_pos(binding->node, "type"),
                        "the checkpoint's schema of '%s' is not that of a Delta table; give '%s' another `id`",
                        binding->name, binding->name);
    columns->output = columns->table;
    if (columns->table && change_feed && !add_change_columns(columns, binding)) return false;
    *source = (struct source){.schema = columns->output ? columns->output->type : NULL,
                              .identity = arena_printf(binding->arena, "Delta table %s", place->root),
                              .wake_fd = -1,
                              .infers_schema = true,
                              .has_declared_schema = true,
                              .local_path = place->capabilities & STORE_POSIX ? place->root : NULL};
    return true;
}

void delta_columns_open(struct delta_columns *columns, const bool *needed) {
    columns->needed = needed;
    if (columns->change_at_bind) buffer_append_text(&columns->schema_change, columns->change_at_bind);
}

const struct lake_schema *delta_columns_view(const struct delta_columns *columns, const struct lake_schema *then,
                                             bool of_changes, struct arena *arena) {
    struct lake_schema *view = arena_copy(arena, columns->output, sizeof *view);
    bool *in_files = ARENA_ARRAY(arena, bool, view->type->field_count);
    size_t own = columns->table->type->field_count;
    for (size_t i = 0; i < own; i++) {
        int at = find_physical(then->type, &view->type->fields[i]);
        in_files[i] = at < 0 || then->in_files[at];
    }
    if (of_changes) in_files[own] = true;
    view->in_files = in_files;
    return view;
}
