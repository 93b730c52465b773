#include "connectors/delta/write/action_text.h"

#include "connectors/delta/action_fields.h"
#include "connectors/delta/protocol.h"
#include "core/json/json_write.h"

#include <inttypes.h>

static void put_comma(struct buffer *out) {
    char last = out->data[out->length - 1];
    if (last != '{' && last != '[') buffer_append_char(out, ',');
}

static void put_key(struct buffer *out, const char *key) {
    put_comma(out);
    json_append_string(out, str_of(key));
    buffer_append_char(out, ':');
}

/* What the log lacks stays out. */
static void put_text(struct buffer *out, const char *key, const char *text) {
    if (!text) return;
    put_key(out, key);
    json_append_string(out, str_of(text));
}

static void put_number(struct buffer *out, const char *key, int64_t number) {
    if (number == -1) return;
    put_key(out, key);
    buffer_printf(out, "%" PRId64, number);
}

static void put_flag(struct buffer *out, const char *key, bool flag) {
    put_key(out, key);
    buffer_append_text(out, flag ? "true" : "false");
}

void delta_map_append(struct buffer *out, struct string_map map) {
    buffer_append_char(out, '{');
    for (size_t i = 0; i < map.count; i++) {
        put_key(out, map.items[i].key);
        if (map.items[i].value)
            json_append_string(out, str_of(map.items[i].value));
        else
            buffer_append_text(out, "null");
    }
    buffer_append_char(out, '}');
}

static void put_map(struct buffer *out, const char *key, struct string_map map) {
    put_key(out, key);
    delta_map_append(out, map);
}

void delta_names_append(struct buffer *out, struct delta_names names) {
    buffer_append_char(out, '[');
    for (size_t i = 0; i < names.count; i++) {
        put_comma(out);
        json_append_string(out, str_of(names.items[i]));
    }
    buffer_append_char(out, ']');
}

static void put_names(struct buffer *out, const char *key, struct delta_names names) {
    put_key(out, key);
    delta_names_append(out, names);
}

static void put_vector(struct buffer *out, const struct deletion_vector *vector) {
    put_key(out, "deletionVector");
    buffer_append_char(out, '{');
    put_text(out, "storageType", vector->storage_type);
    put_text(out, "pathOrInlineDv", vector->location);
    put_number(out, "offset", vector->offset);
    put_number(out, "sizeInBytes", vector->size);
    put_number(out, "cardinality", vector->cardinality);
    buffer_append_char(out, '}');
}

static void put_file(struct buffer *out, const struct delta_action *action) {
    enum delta_action_kind kind = action->kind;
    const struct lake_file *file = &action->file;
    put_text(out, "path", file->path);
    if (kind == DELTA_REMOVE) put_flag(out, "extendedFileMetadata", action->has_extended_metadata);
    if (kind != DELTA_REMOVE || action->has_extended_metadata) put_map(out, "partitionValues", file->partition_values);
    put_number(out, "size", file->size);
    if (kind == DELTA_ADD) put_number(out, "modificationTime", MAX(file->time_ms, 0));
    if (kind == DELTA_REMOVE) put_number(out, "deletionTimestamp", file->time_ms);
    put_flag(out, "dataChange", action->data_change);
    if (kind == DELTA_ADD) put_text(out, "stats", file->stats);
    if (file->tags.count) put_map(out, "tags", file->tags);
    if (file->vector.storage_type) put_vector(out, &file->vector);
    if (kind == DELTA_CDC) return;
    put_number(out, "baseRowId", file->base_row_id);
    put_number(out, "defaultRowCommitVersion", file->row_commit_version);
    if (kind == DELTA_ADD) put_text(out, "clusteringProvider", file->clustering_provider);
}

static void put_metadata(struct buffer *out, const struct delta_metadata *metadata) {
    put_text(out, "id", metadata->id);
    put_text(out, "name", metadata->name);
    put_text(out, "description", metadata->description);
    put_key(out, "format");
    buffer_append_text(out, "{\"provider\":\"parquet\"");
    put_map(out, "options", metadata->format_options);
    buffer_append_char(out, '}');
    put_text(out, "schemaString", metadata->schema);
    put_names(out, "partitionColumns", metadata->partition_columns);
    put_map(out, "configuration", metadata->configuration);
    put_number(out, "createdTime", metadata->created_ms);
}

static void put_protocol(struct buffer *out, const struct delta_protocol *protocol) {
    put_number(out, "minReaderVersion", protocol->reader_version);
    put_number(out, "minWriterVersion", protocol->writer_version);
    if (protocol->reader_version >= DELTA_FEATURES_READER) put_names(out, "readerFeatures", protocol->reader_features);
    if (protocol->writer_version >= DELTA_FEATURES_WRITER) put_names(out, "writerFeatures", protocol->writer_features);
}

void delta_action_append(struct buffer *out, const struct delta_action *action) {
    if (action->kind == DELTA_COMMIT_INFO) {
        buffer_printf(out, "{\"commitInfo\":%s}\n", action->commit_info);
        return;
    }
    ASSERT(action->kind <= DELTA_CDC);
    buffer_printf(out, "{\"%s\":{", action_kinds[action->kind].name);
    switch (action->kind) {
    case DELTA_METADATA: put_metadata(out, &action->metadata); break;
    case DELTA_PROTOCOL: put_protocol(out, &action->protocol); break;
    case DELTA_TXN:
        put_text(out, "appId", action->txn.app_id);
        buffer_printf(out, ",\"version\":%" PRId64, action->txn.version);
        put_number(out, "lastUpdated", action->txn.updated_ms);
        break;
    case DELTA_DOMAIN:
        put_text(out, "domain", action->domain.name);
        put_text(out, "configuration", action->domain.configuration);
        put_flag(out, "removed", action->domain.removed);
        break;
    default: put_file(out, action);
    }
    buffer_append_text(out, "}}\n");
}
