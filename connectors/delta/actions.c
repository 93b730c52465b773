#include "connectors/delta/action_fields.h"

#define AT(member) offsetof(struct delta_action, member)

static const struct action_field txn_fields[] = {
    {"appId", FIELD_TEXT, AT(txn.app_id), true},
    {"version", FIELD_LONG, AT(txn.version)},
    {"lastUpdated", FIELD_LONG, AT(txn.updated_ms)},
    {0},
};

static const struct action_field vector_fields[] = {
    {"storageType", FIELD_TEXT, AT(file.vector.storage_type)},
    {"pathOrInlineDv", FIELD_TEXT, AT(file.vector.location)},
    {"offset", FIELD_INT, AT(file.vector.offset)},
    {"sizeInBytes", FIELD_INT, AT(file.vector.size)},
    {"cardinality", FIELD_LONG, AT(file.vector.cardinality)},
    {0},
};

static const struct action_field add_fields[] = {
    {"path", FIELD_TEXT, AT(file.path), true},
    {"partitionValues", FIELD_MAP, AT(file.partition_values)},
    {"size", FIELD_LONG, AT(file.size), true},
    {"modificationTime", FIELD_LONG, AT(file.time_ms)},
    {"dataChange", FIELD_BOOL, AT(data_change)},
    {"stats", FIELD_TEXT, AT(file.stats)},
    {"tags", FIELD_MAP, AT(file.tags)},
    {"deletionVector", FIELD_STRUCT, .fields = vector_fields},
    {"baseRowId", FIELD_LONG, AT(file.base_row_id)},
    {"defaultRowCommitVersion", FIELD_LONG, AT(file.row_commit_version)},
    {"clusteringProvider", FIELD_TEXT, AT(file.clustering_provider)},
    {0},
};

static const struct action_field remove_fields[] = {
    {"path", FIELD_TEXT, AT(file.path), true},
    {"deletionTimestamp", FIELD_LONG, AT(file.time_ms)},
    {"dataChange", FIELD_BOOL, AT(data_change)},
    {"extendedFileMetadata", FIELD_BOOL, AT(has_extended_metadata)},
    {"partitionValues", FIELD_MAP, AT(file.partition_values)},
    {"size", FIELD_LONG, AT(file.size)},
    {"deletionVector", FIELD_STRUCT, .fields = vector_fields},
    {"baseRowId", FIELD_LONG, AT(file.base_row_id)},
    {"defaultRowCommitVersion", FIELD_LONG, AT(file.row_commit_version)},
    {0},
};

static const struct action_field format_fields[] = {
    {"provider", FIELD_TEXT, AT(metadata.provider)},
    {"options", FIELD_MAP, AT(metadata.format_options)},
    {0},
};

static const struct action_field metadata_fields[] = {
    {"id", FIELD_TEXT, AT(metadata.id), true},
    {"name", FIELD_TEXT, AT(metadata.name)},
    {"description", FIELD_TEXT, AT(metadata.description)},
    {"format", FIELD_STRUCT, .fields = format_fields},
    {"schemaString", FIELD_TEXT, AT(metadata.schema)},
    {"partitionColumns", FIELD_NAMES, AT(metadata.partition_columns)},
    {"configuration", FIELD_MAP, AT(metadata.configuration)},
    {"createdTime", FIELD_LONG, AT(metadata.created_ms)},
    {0},
};

static const struct action_field protocol_fields[] = {
    {"minReaderVersion", FIELD_INT, AT(protocol.reader_version), true},
    {"minWriterVersion", FIELD_INT, AT(protocol.writer_version), true},
    {"readerFeatures", FIELD_NAMES, AT(protocol.reader_features)},
    {"writerFeatures", FIELD_NAMES, AT(protocol.writer_features)},
    {0},
};

static const struct action_field domain_fields[] = {
    {"domain", FIELD_TEXT, AT(domain.name), true},
    {"configuration", FIELD_TEXT, AT(domain.configuration)},
    {"removed", FIELD_BOOL, AT(domain.removed)},
    {0},
};

static const struct action_field cdc_fields[] = {
    {"path", FIELD_TEXT, AT(file.path), true},
    {"partitionValues", FIELD_MAP, AT(file.partition_values)},
    {"size", FIELD_LONG, AT(file.size), true},
    {0},
};

static const struct action_field sidecar_fields[] = {
    {"path", FIELD_TEXT, AT(file.path), true},
    {"sizeInBytes", FIELD_LONG, AT(file.size), true},
    {0},
};

const struct action_field action_kinds[] = {
    [DELTA_TXN] = {"txn", FIELD_STRUCT, .fields = txn_fields},
    [DELTA_ADD] = {"add", FIELD_STRUCT, .fields = add_fields},
    [DELTA_REMOVE] = {"remove", FIELD_STRUCT, .fields = remove_fields},
    [DELTA_METADATA] = {"metaData", FIELD_STRUCT, .fields = metadata_fields},
    [DELTA_PROTOCOL] = {"protocol", FIELD_STRUCT, .fields = protocol_fields},
    [DELTA_DOMAIN] = {"domainMetadata", FIELD_STRUCT, .fields = domain_fields},
    [DELTA_CDC] = {"cdc", FIELD_STRUCT, .fields = cdc_fields},
    [DELTA_SIDECAR] = {"sidecar", FIELD_STRUCT, .fields = sidecar_fields},
    [DELTA_COMMIT_INFO] = {"commitInfo", FIELD_TEXT, AT(commit_info)},
    {0},
};

bool delta_names_have(struct delta_names names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0) return true;
    return false;
}

bool delta_names_equal(struct delta_names a, struct delta_names b) {
    for (size_t i = 0; i < a.count && i < b.count; i++)
        if (strcmp(a.items[i], b.items[i]) != 0) return false;
    return a.count == b.count;
}

static void copy_names(struct arena *arena, struct delta_names *names) {
    const char **items = ARENA_ARRAY(arena, const char *, names->count);
    for (size_t i = 0; i < names->count; i++) items[i] = arena_strdup(arena, names->items[i]);
    names->items = items;
}

static void copy_field(struct arena *arena, struct delta_action *action, const struct action_field *field) {
    void *place = field_place(action, field);
    const char **text = place;
    struct string_map *map = place;
    if (field->type == FIELD_TEXT && *text) *text = arena_strdup(arena, *text);
    if (field->type == FIELD_NAMES) copy_names(arena, place);
    if (field->type == FIELD_MAP) *map = string_map_copy(arena, *map);
    for (const struct action_field *inner = field->fields; inner && inner->name; inner++)
        copy_field(arena, action, inner);
}

struct delta_action *delta_action_copy(struct arena *arena, const struct delta_action *action) {
    struct delta_action *copy = arena_copy(arena, action, sizeof *action);
    bool is_file = copy->kind == DELTA_REMOVE || copy->kind == DELTA_CDC || copy->kind == DELTA_SIDECAR;
    copy_field(arena, copy, &action_kinds[is_file ? DELTA_ADD : copy->kind]); /* An `add` has every field of a file. */
    return copy;
}

void delta_actions_add(struct delta_actions *list, const struct delta_action *action) {
    ARENA_PUSH(list->arena, list->items, list->count, *delta_action_copy(list->arena, action));
}
