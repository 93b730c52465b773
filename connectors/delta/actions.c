#include "connectors/delta/action_fields.h"

#include <ctype.h>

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
    {0},
};

static const struct action_field format_fields[] = {
    {"provider", FIELD_TEXT, AT(metadata.provider)},
    {"options", FIELD_MAP},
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

const char *delta_map_get(struct delta_map map, const char *key) {
    for (size_t i = map.count; i-- > 0;)
        if (strcmp(map.items[i].key, key) == 0) return map.items[i].value;
    return NULL;
}

bool delta_names_have(struct delta_names names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0) return true;
    return false;
}

static const char *copy_text(struct arena *arena, const char *text) { return text ? arena_strdup(arena, text) : NULL; }

static void copy_names(struct arena *arena, struct delta_names *names) {
    if (!names->items) return;
    const char **items = ARENA_ARRAY(arena, const char *, names->count);
    for (size_t i = 0; i < names->count; i++) items[i] = copy_text(arena, names->items[i]);
    names->items = items;
}

static void copy_map(struct arena *arena, struct delta_map *map) {
    if (!map->items) return;
    struct delta_pair *items = ARENA_ARRAY(arena, struct delta_pair, map->count);
    for (size_t i = 0; i < map->count; i++)
        items[i] = (struct delta_pair){copy_text(arena, map->items[i].key), copy_text(arena, map->items[i].value)};
    map->items = items;
}

static void copy_fields(struct arena *arena, struct delta_action *action, const struct action_field *fields) {
    for (const struct action_field *field = fields; field->name; field++) {
        void *place = field_place(action, field);
        if (field->type == FIELD_STRUCT) copy_fields(arena, action, field->fields);
        if (field->type == FIELD_TEXT) *(const char **)place = copy_text(arena, *(const char **)place);
        if (field->type == FIELD_NAMES) copy_names(arena, place);
        if (field->type == FIELD_MAP && field->offset) copy_map(arena, place);
    }
}

struct delta_action *delta_action_copy(struct arena *arena, const struct delta_action *action) {
    struct delta_action *copy = arena_copy(arena, action, sizeof *action);
    enum delta_action_kind kind = action->kind;
    if (kind == DELTA_COMMIT_INFO)
        copy->commit_info = copy_text(arena, action->commit_info);
    else
        copy_fields(arena, copy, kind == DELTA_REMOVE || kind >= DELTA_CDC ? add_fields : action_kinds[kind].fields);
    return copy;
}

struct delta_file *delta_file_copy_bare(struct arena *arena, const struct delta_file *file) {
    struct delta_action bare = {DELTA_ADD, .file = *file};
    bare.file.stats = NULL;
    return &delta_action_copy(arena, &bare)->file;
}

static int hex_digit(char digit) { return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10; }

const char *delta_path_decode(struct arena *arena, const char *path) {
    struct buffer name = {.arena = arena};
    if (strncmp(path, "file:/", 6) == 0 && (path[6] != '/' || path[7] == '/')) {
        path += path[6] == '/' ? 7 : 5;
    } else if (strncmp(path, "s3a://", 6) == 0 || strncmp(path, "s3n://", 6) == 0) {
        buffer_append_text(&name, "s3");
        path += 3;
    }
    for (; *path; path++) {
        bool escaped = *path == '%' && isxdigit((uint8_t)path[1]) && isxdigit((uint8_t)path[2]);
        char byte = escaped ? (char)(hex_digit(path[1]) << 4 | hex_digit(path[2])) : '\0';
        buffer_append_char(&name, byte ? byte : *path);
        if (byte) path += 2;
    }
    return buffer_text(&name);
}

void delta_path_encode(struct buffer *out, const char *name) {
    for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
        if ((*at < 0x80 && isalnum(*at)) || strchr("-._~/=", *at))
            buffer_append_char(out, (char)*at);
        else
            buffer_printf(out, "%%%02X", *at);
    }
}
