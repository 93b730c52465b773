#include "connectors/delta/write/definition.h"

#include "connectors/delta/clustering.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/action_text.h"
#include "connectors/delta/write/as_staged.h"
#include "connectors/delta/write/features.h"
#include "connectors/delta/write/properties.h"
#include "connectors/delta/write/upkeep.h"
#include "core/text/ddl.h"

/* Spark refuses more. */
#define MOST_CLUSTERING_COLUMNS 4

static void require_feature(struct delta_definition *definition, const char *feature, struct arena *arena) {
    definition->protocol_is_new |=
        delta_require_features(&definition->protocol, (struct delta_names){&feature, 1}, arena);
}

static void set_property(struct delta_definition *definition, const char *key, const char *value, struct arena *arena) {
    delta_property_set(&definition->metadata.configuration, key, value, arena);
    definition->metadata_is_new = true;
}

/* Settings */

static void create(const struct delta_requirements *required, struct arena *arena,
                   struct delta_definition *definition) {
    *definition = (struct delta_definition){.protocol = {.reader_version = 1, .writer_version = 2},
                                            .metadata = {.id = lake_new_id(arena),
                                                         .provider = "parquet",
                                                         .schema = DELTA_NO_COLUMNS,
                                                         .created_ms = lake_now_ms()},
                                            .protocol_is_new = true};
    set_property(definition, DELTA_AUTO_VACUUM, "true", arena);
    for (size_t i = 0; i < required->properties.count; i++) {
        struct string_pair property = required->properties.items[i];
        if (!text_starts_with(property.key, DELTA_FEATURE_PREFIX))
            set_property(definition, property.key, property.value, arena);
    }
    if (!delta_property_flag(&definition->metadata, DELTA_ROW_TRACKING, false)) return;
    set_property(definition, DELTA_ROW_ID_COLUMN, arena_printf(arena, "_row-id-col-%s", lake_new_id(arena)), arena);
    set_property(definition, DELTA_ROW_VERSION_COLUMN,
                 arena_printf(arena, "_row-commit-version-col-%s", lake_new_id(arena)), arena);
}

static void copy(const struct delta_snapshot *snapshot, struct arena *arena, struct delta_definition *definition) {
    const struct delta_action protocol = {.kind = DELTA_PROTOCOL, .protocol = *snapshot->protocol};
    const struct delta_action metadata = {.kind = DELTA_METADATA, .metadata = *snapshot->metadata};
    *definition = (struct delta_definition){.protocol = delta_action_copy(arena, &protocol)->protocol,
                                            .metadata = delta_action_copy(arena, &metadata)->metadata};
}

static void turn_on(struct delta_definition *definition, const char *key, struct delta_names *features,
                    struct arena *arena) {
    delta_names_add(features, delta_property_feature((struct string_pair){key, "true"}), arena);
    if (!delta_property_flag(&definition->metadata, key, false)) set_property(definition, key, "true", arena);
}

bool delta_define_settings(const struct delta_snapshot *snapshot, const struct delta_requirements *required,
                           struct arena *arena, struct delta_definition *definition, struct error *err) {
    bool is_new = !snapshot || snapshot->version < 0;
    if (is_new)
        create(required, arena, definition);
    else
        copy(snapshot, arena, definition);
    struct delta_names features = {0};
    for (size_t i = 0; i < required->properties.count; i++) {
        struct string_pair property = required->properties.items[i];
        const char *feature = delta_property_feature(property);
        if (feature && (is_new || text_starts_with(property.key, DELTA_FEATURE_PREFIX)))
            delta_names_add(&features, feature, arena);
    }
    /* A staged batch was judged by the table as it was then, and nobody can change it any more. */
    if ((is_new || required->columns.is_written) && type_contains(required->columns.type, TYPE_TIMESTAMP_NTZ))
        delta_names_add(&features, "timestampNtz", arena);
    if (required->change_feed) turn_on(definition, DELTA_CHANGE_FEED, &features, arena);
    if (required->deletion_vectors == WISH_ON) turn_on(definition, DELTA_DELETION_VECTORS, &features, arena);
    definition->protocol_is_new |= delta_require_features(&definition->protocol, features, arena);
    definition->schema = delta_schema_parse(&definition->protocol, &definition->metadata, arena, err);
    return definition->schema != NULL;
}

/* Columns */

bool delta_feed_reserves(const char *name) {
    return name_equal(name, LAKE_CHANGE_TYPE) || name_equal(name, DELTA_COMMIT_VERSION) ||
           name_equal(name, DELTA_COMMIT_TIMESTAMP);
}

bool delta_check_feed_names(const struct type *type, struct error *err) {
    for (size_t i = 0; i < type->field_count; i++)
        if (delta_feed_reserves(type->fields[i].name))
            return error_set(err, ERR_FATAL,
                             "a table with a change feed cannot have a column '%s', since the feed adds one; rename "
                             "or drop it",
                             type->fields[i].name);
    return true;
}

static bool check_partitions(struct delta_names table, const struct delta_requirements *required, struct arena *arena,
                             struct error *err) {
    struct delta_names wanted = required->partition_columns;
    bool same = table.count == wanted.count;
    for (size_t i = 0; same && i < table.count; i++) same = name_equal(table.items[i], wanted.items[i]);
    if (same || !wanted.count || required->columns.is_written) return true;
    struct buffer text = {.arena = arena};
    delta_names_append(&text, table);
    buffer_append_text(&text, ", not by ");
    delta_names_append(&text, wanted);
    return error_set(err, ERR_FATAL,
                     "the table is partitioned by %s; leave `partition_by` out, or write to a new table",
                     buffer_text(&text));
}

struct given_column *delta_given_columns(const struct delta_requirements *required, const struct type *table,
                                         const struct type *rows, struct arena *arena) {
    struct given_column *given = lake_given_columns(table, rows, arena);
    for (size_t i = 0; i < table->field_count; i++)
        given[i].null_is_missing =
            given[i].field && delta_names_have(required->optional_columns, table->fields[i].name);
    return given;
}

static int64_t highest_id(const struct type *type) {
    int64_t highest = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        int64_t inner = highest_id(type->fields[i].type);
        highest = MAX(highest, MAX(type->fields[i].id, inner));
    }
    return highest;
}

int64_t delta_last_field_id(const struct delta_metadata *metadata, const struct lake_schema *schema) {
    int64_t stated = delta_property_number(metadata, DELTA_LAST_FIELD_ID, 0), used = highest_id(schema->type);
    return MAX(MIN(stated, INT32_MAX), used);
}

static bool check_local_times(const struct delta_definition *definition, const struct type *columns,
                              struct error *err) {
    for (size_t i = 0; i < columns->field_count; i++)
        if (type_contains(columns->fields[i].type, TYPE_TIMESTAMP_NTZ) &&
            !delta_has_feature(&definition->protocol, "timestampNtz"))
            return error_set(err, ERR_FATAL,
                             "column '%s' holds a TIMESTAMP_NTZ, which needs a feature that the table lacks and that "
                             "locks out older readers; " DELTA_LOCAL_TIMES_ADVICE,
                             columns->fields[i].name);
    return true;
}

static bool take_columns(const struct delta_requirements *required, bool is_new, struct arena *arena,
                         struct delta_definition *definition, struct error *err) {
    struct delta_metadata *metadata = &definition->metadata;
    const struct lake_schema *before = definition->schema;
    struct delta_incoming incoming = required->columns;
    incoming.may_add |= is_new;
    int64_t last_id = delta_last_field_id(metadata, before);
    struct buffer summary = {.arena = arena};
    struct schema_change change = {
        metadata->schema, incoming.is_written ? delta_named_as_staged(before, incoming.type, arena) : before,
        delta_widening_of(&definition->protocol, metadata, before, incoming.may_add, incoming.widens, arena), &summary,
        last_id};
    if (is_new) incoming.known_id = 0;
    if (!delta_schema_extend(&change, &incoming, arena, err) || !check_local_times(definition, incoming.type, err))
        return false;
    if (change.text == metadata->schema) return true;
    if (change.last_id > last_id)
        set_property(definition, DELTA_LAST_FIELD_ID, arena_printf(arena, "%" PRId64, change.last_id), arena);
    if (is_new) metadata->partition_columns = required->partition_columns;
    if (!is_new) definition->column_changes = buffer_text(&summary);
    metadata->schema = change.text;
    definition->metadata_is_new = true;
    definition->schema = delta_schema_parse(&definition->protocol, metadata, arena, err);
    return definition->schema != NULL;
}

/* Clustering */

static bool check_clustering(const struct lake_schema *schema, struct lake_columns columns, struct arena *arena,
                             struct error *err) {
    if (schema->partition_count)
        return error_set(
            err, ERR_FATAL,
            "the table is partitioned, so it cannot be clustered; leave `cluster_by` out, or write to a new table");
    if (columns.count > MOST_CLUSTERING_COLUMNS)
        return error_set(err, ERR_FATAL,
                         "`cluster_by` takes at most %d columns; keep those that queries filter by most",
                         MOST_CLUSTERING_COLUMNS);
    for (const struct lake_column *column = columns.items; column < columns.items + columns.count; column++) {
        if (type_is_nested(column->type) || column->type->id == TYPE_BOOLEAN || column->type->id == TYPE_BINARY)
            return error_set(
                err, ERR_FATAL,
                "`cluster_by` cannot take '%s', since Delta skips no file by a %s; choose a number, a string or a time",
                column->name, ddl_type_text(arena, column->type));
        if (!lake_column_has_stats(schema, column))
            return error_set(err, ERR_FATAL,
                             "`cluster_by` cannot take '%s', for which the table keeps no statistics; name it in the "
                             "table's property delta.dataSkippingStatsColumns",
                             column->name);
    }
    return true;
}

static bool cluster(const struct delta_snapshot *snapshot, const struct delta_requirements *required,
                    struct arena *arena, struct delta_definition *definition, struct error *err) {
    struct lake_columns wanted = {0}, present = {0};
    struct error ignored;
    if (!required->cluster_by ||
        !lake_columns_parse(definition->schema->type, required->cluster_by, arena, &wanted, &ignored))
        return true;
    if (snapshot->version >= 0 && delta_clustering_read(snapshot, arena, &present, &ignored) &&
        strcmp(delta_column_names(present, arena), delta_column_names(wanted, arena)) == 0)
        return true;
    /* A staged batch must not be held up by a wish that the table has since ruled out. */
    if (!check_clustering(definition->schema, wanted, arena, err)) return required->columns.is_written;
    require_feature(definition, "clustering", arena);
    definition->new_clustering = delta_clustering_text(definition->schema->type, wanted, arena);
    return true;
}

bool delta_define(const struct delta_snapshot *snapshot, const struct delta_requirements *required, struct arena *arena,
                  struct delta_definition *definition, struct error *err) {
    bool is_new = snapshot->version < 0;
    if (!delta_define_settings(snapshot, required, arena, definition, err)) return false;
    const struct delta_metadata *metadata = &definition->metadata;
    if (!delta_check_definition(&definition->protocol, metadata, err)) return false;
    if (required->removes_rows && delta_property_flag(metadata, "delta.appendOnly", false))
        return error_set(err, ERR_FATAL,
                         "the table has the property delta.appendOnly, so it takes no `merge` and no complete mode");
    if ((!is_new && !check_partitions(metadata->partition_columns, required, arena, err)) ||
        !take_columns(required, is_new, arena, definition, err) || !cluster(snapshot, required, arena, definition, err))
        return false;
    if (required->deletion_vectors == WISH_OFF) {
        struct lake_schema *rewritten = arena_copy(arena, definition->schema, sizeof *rewritten);
        rewritten->writes_vectors = false;
        definition->schema = rewritten;
    }
    return !delta_property_flag(metadata, DELTA_CHANGE_FEED, false) ||
           delta_check_feed_names(definition->schema->type, err);
}
