#include "connectors/delta/read/columns.h"

#include "connectors/delta/json_members.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/read/read.h"
#include "connectors/delta/write/schema_text.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"

/* The lesson is a JSON object: `version`, `mapping` and `schema`. */
static void write_lesson(struct buffer *out, int64_t version, int mapping, const char *schema) {
    static const char *const modes[] = {[DELTA_UNMAPPED] = "none", [DELTA_BY_NAME] = "name", [DELTA_BY_ID] = "id"};
    out->length = 0;
    buffer_printf(out, "{\"version\":%" PRId64 ",\"mapping\":\"%s\",\"schema\":", version, modes[mapping]);
    json_append_string(out, str_of(schema));
    buffer_append_char(out, '}');
}

struct str delta_columns_as_learned(const struct type *columns, struct arena *arena) {
    struct buffer out = {.arena = arena};
    write_lesson(&out, 0, DELTA_UNMAPPED, delta_schema_text(columns, arena));
    return buffer_str(&out);
}

static bool read_lesson(struct delta_columns *columns, struct str lesson, struct arena *arena, struct error *err) {
    if (!json_parse(arena, lesson, &lesson)) lesson = (struct str){0};
    struct delta_pair mode = {"delta.columnMapping.mode", json_member_text(arena, lesson, "mapping")};
    struct delta_metadata metadata = {.schema = json_member_text(arena, lesson, "schema"), .configuration = {&mode, 1}};
    columns->version = json_member_count(arena, lesson, "version");
    columns->table = delta_schema_parse(&(struct delta_protocol){.reader_version = 2}, &metadata, arena, err);
    return columns->table != NULL;
}

static bool same_columns(const struct delta_schema *a, const struct delta_schema *b) {
    return a->mapping == b->mapping && type_equal(a->type, b->type) && type_equal(a->stored, b->stored) &&
           type_equal(a->physical, b->physical);
}

/* The changes of Delta's type widening. */
static bool widens(const struct type *from, const struct type *to) {
    if (from->id == TYPE_VOID || type_equal(from, to)) return true;
    if (to->id == TYPE_DECIMAL && from->id == TYPE_DECIMAL)
        return to->scale >= from->scale && to->precision - to->scale >= from->precision - from->scale;
    if (!type_is_integer(from))
        return (from->id == TYPE_FLOAT && to->id == TYPE_DOUBLE) ||
               (from->id == TYPE_DATE && to->id == TYPE_TIMESTAMP_NTZ);
    if (to->id == TYPE_DECIMAL) return to->precision - to->scale >= (from->id == TYPE_BIGINT ? 20 : 10);
    return type_is_integer(to) ? to->id > from->id : to->id == TYPE_DOUBLE && from->id != TYPE_BIGINT;
}

/* One type under both its namings. */
struct named_type {
    const struct type *logical, *physical;
};

static struct named_type part_of(struct named_type type, size_t index) {
    return (struct named_type){type.logical->fields[index].type, type.physical->fields[index].type};
}

struct comparison {
    struct arena *arena;
    bool bound_is_old; /* Else the pipeline has the new names already, and misses no column that is gone. */
};

static const char *clash_of_types(struct comparison how, struct named_type old, struct named_type new,
                                  const char *path);

static const char *clash_of_fields(struct comparison how, struct named_type old, struct named_type new,
                                   const char *prefix, const bool *needed) {
    for (size_t i = 0; i < old.logical->field_count; i++) {
        const char *name = old.logical->fields[i].name, *path = arena_printf(how.arena, "%s%s", prefix, name);
        int same = type_find_field(new.physical, old.physical->fields[i].name);
        int bound = how.bound_is_old ? (int)i : same >= 0 ? same : type_find_field(new.logical, name);
        if (bound < 0 || (needed && !needed[bound])) continue;
        if (same < 0) return arena_printf(how.arena, "column '%s' is dropped", path);
        const char *new_name = new.logical->fields[same].name;
        if (how.bound_is_old && !name_equal(name, new_name))
            return arena_printf(how.arena, "column '%s' is renamed to '%s'", path, new_name);
        const char *clash = clash_of_types(how, part_of(old, i), part_of(new, (size_t)same), path);
        if (clash) return clash;
    }
    return NULL;
}

static const char *clash_of_types(struct comparison how, struct named_type old, struct named_type new,
                                  const char *path) {
    if (!type_is_nested(old.logical) || old.logical->id != new.logical->id)
        return widens(old.logical, new.logical)
                   ? NULL
                   : arena_printf(how.arena, "column '%s' changes from %s to %s", path,
                                  ddl_type_text(how.arena, old.logical), ddl_type_text(how.arena, new.logical));
    if (old.logical->id == TYPE_STRUCT)
        return clash_of_fields(how, old, new, arena_printf(how.arena, "%s.", path), NULL);
    const char *clash = NULL;
    for (size_t i = 0; i < old.logical->field_count && !clash; i++)
        clash = clash_of_types(how, part_of(old, i), part_of(new, i), path);
    return clash;
}

const char *delta_columns_clash(const struct delta_columns *columns, const struct delta_snapshot *snapshot,
                                struct arena *arena) {
    struct comparison how = {arena, snapshot->version > columns->version};
    struct named_type bound = {columns->table->type, columns->table->physical};
    struct named_type other = {snapshot->schema->type, snapshot->schema->physical};
    return clash_of_fields(how, how.bound_is_old ? bound : other, how.bound_is_old ? other : bound, "",
                           columns->needed);
}

void delta_columns_follow(struct delta_columns *columns, const struct delta_snapshot *snapshot) {
    if (!columns->table || !same_columns(columns->table, snapshot->schema))
        write_lesson(&columns->news, snapshot->version, snapshot->schema->mapping, snapshot->metadata->schema);
}

/* So that a pipeline file may name a column that was added while it was stopped. Failures are left to the run. */
static void look_at_log(struct delta_columns *columns, const struct storage_place *place,
                        const struct connector_binding *binding) {
    struct error err;
    struct storage *storage = storage_open(place, NULL, &err);
    struct delta_snapshot *latest = storage ? delta_snapshot_load(storage, DELTA_LATEST, &err) : NULL;
    if (!latest) diagnose_warning(binding->diagnostics, node_pos(binding->node, "path"), "%s", err.message);
    bool exists = latest && latest->version >= 0;
    if (exists && (!columns->table || binding->is_table ||
                   (latest->version > columns->version && !delta_columns_clash(columns, latest, binding->arena)))) {
        delta_columns_follow(columns, latest);
        if (columns->news.length) columns->first_news = arena_strdup(binding->arena, buffer_text(&columns->news));
        buffer_free(&columns->news);
    }
    delta_snapshot_free(latest);
    storage_close(storage);
}

static const struct type *with_change_columns(struct arena *arena, const struct type *type) {
    struct field *fields = ARENA_ARRAY(arena, struct field, type->field_count + 3);
    struct field *added = (struct field *)bytes_put(fields, type->fields, type->field_count * sizeof *fields);
    added[0] = (struct field){DELTA_CHANGE_TYPE, type_of(TYPE_STRING)};
    added[1] = (struct field){DELTA_COMMIT_VERSION, type_of(TYPE_BIGINT)};
    added[2] = (struct field){DELTA_COMMIT_TIMESTAMP, type_of(TYPE_TIMESTAMP)};
    return type_struct(arena, fields, type->field_count + 3);
}

static bool add_change_columns(struct delta_columns *columns, const struct connector_binding *binding) {
    const struct delta_schema *table = columns->table;
    struct delta_schema given = {with_change_columns(binding->arena, table->type),
                                 with_change_columns(binding->arena, table->physical),
                                 with_change_columns(binding->arena, table->stored), table->mapping};
    columns->given = arena_copy(binding->arena, &given, sizeof given);
    for (size_t i = table->type->field_count; i < given.type->field_count; i++)
        if (type_find_field(table->type, given.type->fields[i].name) >= 0)
            return diagnose(binding->diagnostics, node_pos(binding->node, "change_feed"),
                            "the table has a column '%s' of its own, so it can have no change feed; drop or rename "
                            "that column where the table is written",
                            given.type->fields[i].name);
    return true;
}

bool delta_columns_bind(struct delta_columns *columns, struct source *source, const struct storage_place *place,
                        bool change_feed, const struct connector_binding *binding) {
    struct error err;
    bool good =
        !binding->inferred_schema.length || read_lesson(columns, binding->inferred_schema, binding->arena, &err);
    if (good && place->is_local) look_at_log(columns, place, binding);
    if (!good || (columns->first_news && !read_lesson(columns, str_of(columns->first_news), binding->arena, &err)))
        return diagnose(binding->diagnostics, node_pos(binding->node, "type"),
                        "the checkpoint's schema of '%s' is not that of a Delta table; give '%s' another `id`",
                        binding->name, binding->name);
    columns->given = columns->table;
    if (columns->table && change_feed && !add_change_columns(columns, binding)) return false;
    *source = (struct source){.schema = columns->given ? columns->given->type : NULL,
                              .identity = arena_printf(binding->arena, "Delta table %s", place->root),
                              .wake_fd = -1,
                              .infers_schema = true,
                              .has_declared_schema = true,
                              .local_path = place->is_local ? place->root : NULL};
    return true;
}

void delta_columns_open(struct delta_columns *columns, const bool *needed) {
    columns->needed = needed;
    columns->news = (struct buffer){0};
    if (columns->first_news) buffer_append_text(&columns->news, columns->first_news);
}

void delta_columns_close(struct delta_columns *columns) { buffer_free(&columns->news); }

const struct delta_schema *delta_columns_view(const struct delta_columns *columns, const struct delta_schema *then,
                                              bool of_changes, struct arena *arena) {
    struct delta_schema *view = arena_copy(arena, columns->given, sizeof *view);
    bool *in_files = ARENA_ARRAY(arena, bool, view->type->field_count);
    size_t own = columns->table->type->field_count;
    for (size_t i = 0; i < own; i++) {
        int at = type_find_field(then->physical, view->physical->fields[i].name);
        in_files[i] = at < 0 || then->in_files[at];
    }
    if (of_changes) in_files[own] = true;
    view->in_files = in_files;
    return view;
}
