#include "connectors/delta/write/definition.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/write/action_text.h"

#include <strings.h>

#define CHANGE_FEED_WRITER_VERSION 4

static void add_name(struct delta_names *names, const char *name, struct arena *arena) {
    if (delta_names_have(*names, name)) return;
    const char **items = ARENA_ARRAY(arena, const char *, names->count + 1);
    bytes_put(items, names->items, names->count * sizeof *items);
    items[names->count++] = name;
    names->items = items;
}

/* Raises the protocol to the versions that list features, and lists those that its old versions implied. */
static void list_features(struct delta_protocol *protocol, struct arena *arena) {
    static const char *const implied[] = {"appendOnly",       "invariants",    "checkConstraints", "changeDataFeed",
                                          "generatedColumns", "columnMapping", "identityColumns"};
    const struct delta_protocol before = *protocol;
    for (size_t i = 0; i < COUNT_OF(implied); i++)
        if (delta_has_feature(&before, implied[i])) add_name(&protocol->writer_features, implied[i], arena);
    if (delta_names_have(protocol->writer_features, "columnMapping"))
        add_name(&protocol->reader_features, "columnMapping", arena);
    protocol->reader_version = DELTA_FEATURES_READER;
    protocol->writer_version = DELTA_FEATURES_WRITER;
}

static void raise_protocol(struct delta_definition *definition, const struct delta_requirements *required,
                           struct arena *arena) {
    struct delta_protocol *protocol = &definition->protocol;
    if (type_contains(required->columns.type, TYPE_TIMESTAMP_NTZ) && !delta_has_feature(protocol, "timestampNtz")) {
        list_features(protocol, arena);
        add_name(&protocol->reader_features, "timestampNtz", arena);
        add_name(&protocol->writer_features, "timestampNtz", arena);
        definition->protocol_is_new = true;
    }
    if (!required->change_feed || delta_has_feature(protocol, "changeDataFeed")) return;
    if (protocol->writer_version >= DELTA_FEATURES_WRITER)
        add_name(&protocol->writer_features, "changeDataFeed", arena);
    else
        protocol->writer_version = MAX(protocol->writer_version, CHANGE_FEED_WRITER_VERSION);
    definition->protocol_is_new = true;
}

static void turn_feed_on(struct delta_definition *definition, struct arena *arena) {
    struct string_map *properties = &definition->metadata.configuration;
    struct string_pair *items = NULL;
    size_t count = 0;
    for (size_t i = 0; i < properties->count; i++)
        if (!name_equal(properties->items[i].key, DELTA_CHANGE_FEED))
            ARENA_PUSH(arena, items, count, properties->items[i]);
    ARENA_PUSH(arena, items, count, (struct string_pair){DELTA_CHANGE_FEED, "true"});
    *properties = (struct string_map){items, count};
    definition->metadata_is_new = true;
}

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
    if (same || (!wanted.count && !required->columns.is_written)) return true;
    struct buffer text = {.arena = arena};
    delta_names_append(&text, table);
    buffer_append_text(&text, ", not by ");
    delta_names_append(&text, wanted);
    return error_set(err, ERR_FATAL,
                     "the table is partitioned by %s; leave `partition_by` out, or write to a new table",
                     buffer_text(&text));
}

static bool check_rules(const struct delta_snapshot *snapshot, struct error *err) {
    static const char constraint[] = "delta.constraints.";
    for (size_t i = 0; i < snapshot->metadata->configuration.count; i++) {
        const char *key = snapshot->metadata->configuration.items[i].key;
        if (strncasecmp(key, constraint, sizeof constraint - 1) == 0)
            return error_set(err, ERR_FATAL, "weir cannot write to a table with the CHECK constraint '%s'",
                             key + sizeof constraint - 1);
    }
    return !snapshot->schema->writer_rule ||
           error_set(err, ERR_FATAL, "weir cannot write to a table with %s", snapshot->schema->writer_rule);
}

static bool adapt(const struct delta_snapshot *snapshot, const struct delta_requirements *required, struct arena *arena,
                  struct delta_definition *definition, struct error *err) {
    if (!delta_check_writable(snapshot, err) || !check_rules(snapshot, err)) return false;
    if (required->removes_rows && delta_property_flag(snapshot->metadata, "delta.appendOnly", false))
        return error_set(err, ERR_FATAL,
                         "the table has the property delta.appendOnly, so it takes no `merge` and no complete mode");
    const struct delta_action protocol = {.kind = DELTA_PROTOCOL, .protocol = *snapshot->protocol};
    const struct delta_action metadata = {.kind = DELTA_METADATA, .metadata = *snapshot->metadata};
    *definition = (struct delta_definition){.protocol = delta_action_copy(arena, &protocol)->protocol,
                                            .metadata = delta_action_copy(arena, &metadata)->metadata};
    if (!check_partitions(definition->metadata.partition_columns, required, arena, err)) return false;
    const char *text =
        delta_schema_extend(definition->metadata.schema, snapshot->schema, &required->columns, arena, err);
    definition->metadata_is_new = text != definition->metadata.schema;
    definition->metadata.schema = text;
    return text != NULL;
}

bool delta_define(const struct delta_snapshot *snapshot, const struct delta_requirements *required, struct arena *arena,
                  struct delta_definition *definition, struct error *err) {
    if (snapshot->version < 0)
        *definition = (struct delta_definition){.protocol = {.reader_version = 1, .writer_version = 2},
                                                .metadata = {.id = lake_new_id(arena),
                                                             .provider = "parquet",
                                                             .schema = delta_schema_text(required->columns.type, arena),
                                                             .partition_columns = required->partition_columns,
                                                             .created_ms = lake_now_ms()},
                                                .protocol_is_new = true,
                                                .metadata_is_new = true};
    else if (!adapt(snapshot, required, arena, definition, err))
        return false;
    raise_protocol(definition, required, arena);
    bool has_feed = delta_property_flag(&definition->metadata, DELTA_CHANGE_FEED, false);
    if (required->change_feed && !has_feed) turn_feed_on(definition, arena);
    definition->schema = delta_schema_parse(&definition->protocol, &definition->metadata, arena, err);
    return definition->schema &&
           (!(has_feed || required->change_feed) || delta_check_feed_names(definition->schema->type, err));
}
