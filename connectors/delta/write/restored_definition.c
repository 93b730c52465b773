#include "connectors/delta/write/restored_definition.h"

#include "connectors/delta/clustering.h"
#include "connectors/delta/declared_rules.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/features.h"
#include "core/json/json_write.h"

#include <jansson.h>

static struct delta_names unite(struct delta_names left, struct delta_names right, struct arena *arena) {
    for (size_t i = 0; i < right.count; i++) delta_names_add(&left, right.items[i], arena);
    return left;
}

/* The earlier version may use a feature that has been dropped since. */
static void restore_protocol(const struct delta_protocol *latest, const struct delta_protocol *earlier,
                             struct delta_actions *actions) {
    struct arena *arena = actions->arena;
    struct delta_names present = delta_features_of(latest, arena);
    struct delta_protocol both = {MAX(latest->reader_version, earlier->reader_version),
                                  MAX(latest->writer_version, earlier->writer_version),
                                  unite(latest->reader_features, earlier->reader_features, arena),
                                  unite(present, delta_features_of(earlier, arena), arena)};
    if (both.writer_features.count == present.count) return;
    if (delta_names_have(both.writer_features, "columnMapping"))
        delta_names_add(&both.reader_features, "columnMapping", arena);
    if (both.reader_version < DELTA_FEATURES_READER) both.reader_features.count = 0;
    if (both.writer_version < DELTA_FEATURES_WRITER) both.writer_features.count = 0;
    delta_actions_add(actions, &(struct delta_action){DELTA_PROTOCOL, .protocol = both});
}

static json_t *column_metadata(const json_t *schema, size_t column) {
    return json_object_get(json_array_get(json_object_get(schema, "fields"), column), "metadata");
}

static bool raise_mark(json_t *old, const json_t *present) {
    json_t *step = json_object_get(old, "delta.identity.step"), *mark = json_object_get(old, DELTA_IDENTITY_MARK);
    json_t *new_mark = json_object_get(present, DELTA_IDENTITY_MARK);
    if (!step || !json_is_integer(new_mark)) return false;
    json_int_t from = json_integer_value(mark), to = json_integer_value(new_mark);
    if (mark && (json_integer_value(step) > 0 ? to <= from : to >= from)) return false;
    return json_object_set(old, DELTA_IDENTITY_MARK, new_mark) == 0;
}

static bool keep_identities(const struct delta_snapshot *latest, const struct delta_snapshot *earlier,
                            struct arena *arena, const char **text, struct error *err) {
    if (!strstr(latest->metadata->schema, DELTA_IDENTITY_MARK)) return true;
    json_auto_t *present = json_loads(json_repaired(arena, latest->metadata->schema), JSON_ALLOW_NUL, NULL);
    json_auto_t *old = json_loads(json_repaired(arena, *text), JSON_ALLOW_NUL, NULL);
    if (!present || !old)
        return error_set(err, ERR_FATAL, "the table's schema has a number beyond 64 bits, so weir cannot edit it");
    const struct type *from = earlier->schema->type, *to = latest->schema->type;
    bool has_changed = false;
    for (size_t i = 0; i < from->field_count; i++)
        for (size_t k = 0; k < to->field_count; k++)
            if (strcmp(field_physical_name(&from->fields[i]), field_physical_name(&to->fields[k])) == 0)
                has_changed |= raise_mark(column_metadata(old, i), column_metadata(present, k));
    if (!has_changed) return true;
    size_t length = json_dumpb(old, NULL, 0, JSON_COMPACT);
    char *edited = arena_zalloc(arena, length + 1);
    json_dumpb(old, edited, length, JSON_COMPACT);
    *text = edited;
    return true;
}

static void restore_clustering(const struct delta_snapshot *latest, const struct delta_snapshot *earlier,
                               struct delta_actions *actions) {
    const char *present = delta_snapshot_domain(latest, DELTA_CLUSTERING_DOMAIN);
    const char *old = delta_snapshot_domain(earlier, DELTA_CLUSTERING_DOMAIN);
    if (present && !old) old = delta_clustering_text(earlier->schema->type, (struct lake_columns){0}, actions->arena);
    if (old && (!present || strcmp(old, present) != 0))
        delta_actions_add(actions, &(struct delta_action){DELTA_DOMAIN, .domain = {DELTA_CLUSTERING_DOMAIN, old}});
}

bool delta_restore_definition(const struct delta_snapshot *latest, const struct delta_snapshot *earlier,
                              struct delta_actions *actions, struct error *err) {
    struct arena *arena = actions->arena;
    struct delta_metadata metadata = *earlier->metadata;
    struct string_map present = latest->metadata->configuration;
    if (!keep_identities(latest, earlier, arena, &metadata.schema, err)) return false;
    delta_property_set(&metadata.configuration, DELTA_PROTECTED_BEFORE, string_map_get(present, DELTA_PROTECTED_BEFORE),
                       arena);
    if (earlier->schema->mapping && delta_property_number(latest->metadata, DELTA_LAST_FIELD_ID, 0) >
                                        delta_property_number(&metadata, DELTA_LAST_FIELD_ID, 0))
        delta_property_set(&metadata.configuration, DELTA_LAST_FIELD_ID, string_map_get(present, DELTA_LAST_FIELD_ID),
                           arena);
    restore_protocol(latest->protocol, earlier->protocol, actions);
    delta_actions_add(actions, &(struct delta_action){DELTA_METADATA, .metadata = metadata});
    restore_clustering(latest, earlier, actions);
    return true;
}
