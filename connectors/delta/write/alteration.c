#include "connectors/delta/write/alteration.h"

#include "connectors/delta/clustering.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/action_text.h"
#include "connectors/delta/write/definition.h"
#include "connectors/delta/write/features.h"
#include "connectors/delta/write/properties.h"
#include "connectors/delta/write/transaction.h"

/* Why weir cannot set it in a table that exists, or NULL. */
static const char *obstacle(const char *key) {
    if (text_starts_with(key, DELTA_CONSTRAINT_PREFIX)) return "every row must be checked against a new constraint";
    if (strcmp(key, DELTA_ROW_TRACKING) == 0) return "it concerns the ids of the rows that are there";
    return strcmp(key, DELTA_MAPPING_MODE) == 0 ? "it changes how the schema and the files name the columns" : NULL;
}

bool delta_alter_refuses(const char *key) { return obstacle(key) != NULL; }

static bool check_key(struct string_pair property, struct error *err) {
    if (!property.value && text_starts_with(property.key, DELTA_FEATURE_PREFIX))
        return error_set(err, ERR_FATAL, "weir never lowers a protocol; use ALTER TABLE ... DROP FEATURE in Spark");
    const char *why = obstacle(property.key);
    if (!why || (!property.value && text_starts_with(property.key, DELTA_CONSTRAINT_PREFIX))) return true;
    return error_set(err, ERR_FATAL,
                     "weir cannot change %s in a table that exists, since %s; use ALTER TABLE in Spark, or give a new "
                     "table the property through `table_properties`",
                     property.key, why);
}

static bool is_so_already(const struct delta_snapshot *snapshot, struct string_pair property) {
    const char *feature = property.value ? delta_property_feature(property) : NULL;
    if (feature && !delta_has_feature(snapshot->protocol, feature)) return false;
    if (text_starts_with(property.key, DELTA_FEATURE_PREFIX)) return feature != NULL;
    return property.value ? delta_property_holds(snapshot->metadata, property)
                          : !string_map_get(snapshot->metadata->configuration, property.key);
}

static bool check_clustering(const struct delta_snapshot *snapshot, const struct lake_schema *altered,
                             struct arena *arena, struct error *err) {
    struct lake_columns columns = {0};
    if (!delta_clustering_read(snapshot, arena, &columns, err)) return false;
    for (size_t i = 0; i < columns.count; i++)
        if (lake_column_has_stats(snapshot->schema, &columns.items[i]) &&
            !lake_column_has_stats(altered, &columns.items[i]))
            return error_set(err, ERR_FATAL,
                             "the table is clustered by '%s', which would have no statistics; name it in "
                             "delta.dataSkippingStatsColumns",
                             columns.items[i].name);
    return true;
}

/* A fault that the table has already does not hold up a change of something else. */
static bool check_properties(const struct delta_snapshot *snapshot, const struct delta_metadata *altered,
                             struct error *err) {
    struct error before;
    const struct type *columns = snapshot->schema->type;
    return delta_check_properties(altered, columns, err) ||
           (!delta_check_properties(snapshot->metadata, columns, &before) && strcmp(before.message, err->message) == 0);
}

static bool check_turning_on(const struct delta_snapshot *snapshot, struct string_pair property, struct error *err) {
    if (!property.value || strcmp(property.value, "true") != 0) return true;
    if (strcmp(property.key, DELTA_CHANGE_FEED) == 0) return delta_check_feed_names(snapshot->schema->type, err);
    return strcmp(property.key, DELTA_MANIFESTS) != 0 || !delta_has_feature(snapshot->protocol, "deletionVectors") ||
           error_set(err, ERR_FATAL,
                     "the table's files may have deletion vectors, which a manifest cannot show; first use ALTER "
                     "TABLE ... DROP FEATURE deletionVectors in Spark");
}

static bool plan(const struct delta_snapshot *snapshot, struct string_pair property, struct delta_actions *actions,
                 struct error *err) {
    struct arena *arena = actions->arena;
    struct delta_definition table;
    if (!check_key(property, err) || !check_turning_on(snapshot, property, err) ||
        !delta_define_settings(snapshot, &(struct delta_requirements){.columns.type = snapshot->schema->type}, arena,
                               &table, err))
        return false;
    const char *feature = property.value ? delta_property_feature(property) : NULL;
    if (feature && delta_require_features(&table.protocol, (struct delta_names){&feature, 1}, arena))
        delta_actions_add(actions, &(struct delta_action){DELTA_PROTOCOL, .protocol = table.protocol});
    if (!text_starts_with(property.key, DELTA_FEATURE_PREFIX))
        delta_property_set(&table.metadata.configuration, property.key, property.value, arena);
    delta_actions_add(actions, &(struct delta_action){DELTA_METADATA, .metadata = table.metadata});
    if (!check_properties(snapshot, &table.metadata, err)) return false;
    const struct lake_schema *altered = delta_schema_parse(&table.protocol, &table.metadata, arena, err);
    return altered && check_clustering(snapshot, altered, arena, err);
}

static bool attempt(struct delta_snapshot *snapshot, struct string_pair property, bool *won, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct delta_actions actions = {arena};
    if (!plan(snapshot, property, &actions, err)) return false;
    struct buffer text = {.arena = arena};
    if (property.value)
        delta_map_append(&text, (struct string_map){&property, 1});
    else
        delta_names_append(&text, (struct delta_names){&property.key, 1});
    const struct string_pair parameter = {"properties", buffer_text(&text)};
    const char *name = property.value ? "SET TBLPROPERTIES" : "UNSET TBLPROPERTIES";
    return delta_commit_try(snapshot, &(struct delta_operation){name, {&parameter, 1}}, &actions, won, err);
}

bool delta_alter(struct delta_snapshot *snapshot, struct string_pair property, bool *has_committed, struct error *err) {
    *has_committed = false;
    for (struct delta_retries retries = {snapshot->storage};;) {
        if (snapshot->version < 0) return error_set(err, ERR_FATAL, "the table is gone");
        if (is_so_already(snapshot, property)) return true;
        if (!attempt(snapshot, property, has_committed, err)) return false;
        if (*has_committed) return true;
        bool reloaded;
        if (!delta_back_off(&retries, err) || !delta_snapshot_update(snapshot, NULL, NULL, &reloaded, err))
            return false;
    }
}
