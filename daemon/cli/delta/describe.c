#include "connectors/delta/detail.h"
#include "connectors/delta/write/action_text.h"
#include "core/json/json_write.h"
#include "daemon/cli/delta/task.h"
#include "daemon/service/terminal.h"

#include <stdio.h>

static const char *created_text(const struct delta_metadata *metadata, struct arena *arena) {
    bool is_known = metadata->created_ms >= 0 && metadata->created_ms < INT64_MAX / US_PER_MS;
    return is_known ? arena_strdup(arena, utc_text(metadata->created_ms * US_PER_MS).text) : NULL;
}

/* As JSON, with the names of DESCRIBE DETAIL */

static void put_text(struct buffer *out, const char *key, const char *text) {
    buffer_printf(out, ",\"%s\":", key);
    if (text)
        json_append_string(out, str_of(text));
    else
        buffer_append_text(out, "null");
}

static void put_names(struct buffer *out, const char *key, struct delta_names names) {
    buffer_printf(out, ",\"%s\":", key);
    delta_names_append(out, names);
}

static void put_map(struct buffer *out, const char *key, struct string_map map) {
    buffer_printf(out, ",\"%s\":", key);
    delta_map_append(out, map);
}

static void put_columns(struct buffer *out, const struct delta_detail *detail) {
    buffer_append_text(out, ",\"columns\":[");
    for (size_t i = 0; i < detail->column_count; i++) {
        const struct delta_column_detail *column = &detail->columns[i];
        buffer_append_text(out, i ? ",{\"name\":" : "{\"name\":");
        json_append_string(out, str_of(column->name));
        put_text(out, "type", column->type);
        buffer_printf(out, ",\"nullable\":%s", column->not_null ? "false" : "true");
        if (column->comment) put_text(out, "comment", column->comment);
        if (column->default_value) put_text(out, "default", column->default_value);
        if (column->generated) put_text(out, "generated", column->generated);
        if (column->identity) put_text(out, "identity", column->identity);
        buffer_append_char(out, '}');
    }
    buffer_append_char(out, ']');
}

static void append_json(struct buffer *out, const struct delta_request *request, const struct delta_detail *detail) {
    const struct delta_snapshot *snapshot = request->snapshot;
    const struct delta_metadata *metadata = snapshot->metadata;
    buffer_printf(out, "{\"format\":\"delta\",\"version\":%" PRId64, snapshot->version);
    put_text(out, "id", metadata->id);
    put_text(out, "name", metadata->name);
    put_text(out, "description", metadata->description);
    put_text(out, "location", request->place.root);
    put_text(out, "createdAt", created_text(metadata, request->arena));
    put_text(out, "lastModified", utc_text(detail->modified_us).text);
    put_names(out, "partitionColumns", metadata->partition_columns);
    put_names(out, "clusteringColumns", detail->clustering);
    buffer_printf(out, ",\"numFiles\":%" PRId64 ",\"sizeInBytes\":%" PRId64 ",\"numRecords\":%s", detail->files,
                  detail->bytes, detail->rows < 0 ? "null" : arena_printf(request->arena, "%" PRId64, detail->rows));
    put_map(out, "properties", metadata->configuration);
    buffer_printf(out, ",\"minReaderVersion\":%" PRId64 ",\"minWriterVersion\":%" PRId64,
                  snapshot->protocol->reader_version, snapshot->protocol->writer_version);
    put_names(out, "tableFeatures", detail->features);
    put_columns(out, detail);
    put_map(out, "constraints", detail->constraints);
    buffer_printf(out, ",\"writable\":%s", detail->refusal ? "false" : "true");
    put_text(out, "refusal", detail->refusal);
    buffer_append_text(out, "}\n");
}

/* As text, which leaves out what the table lacks */

static void add_fact(struct buffer *out, const char *label, const char *text) {
    if (text && *text) append_escaped_line(out, "%-16s%s", label, text);
}

static void add_list(struct buffer *out, const char *label, struct delta_names names) {
    struct buffer list = {.arena = out->arena};
    for (size_t i = 0; i < names.count; i++) buffer_printf(&list, "%s%s", i ? ", " : "", names.items[i]);
    add_fact(out, label, buffer_text(&list));
}

static void add_pairs(struct buffer *out, const char *heading, const char *between, struct string_map map) {
    if (map.count) buffer_printf(out, "\n%s\n", heading);
    for (const struct string_pair *pair = map.items; pair < map.items + map.count; pair++)
        append_escaped_line(out, "  %s%s%s", pair->key, between, pair->value ? pair->value : "");
}

static void add_column(struct buffer *out, const struct delta_column_detail *column) {
    struct buffer line = {.arena = out->arena};
    buffer_printf(&line, "%s %s%s", column->name, column->type, column->not_null ? " NOT NULL" : "");
    if (column->default_value) buffer_printf(&line, " DEFAULT %s", column->default_value);
    if (column->generated) buffer_printf(&line, " GENERATED ALWAYS AS (%s)", column->generated);
    if (column->identity) buffer_printf(&line, " %s", column->identity);
    if (column->comment) buffer_printf(&line, " -- %s", column->comment);
    append_escaped_line(out, "  %s", buffer_text(&line));
}

static void append_text(struct buffer *out, const struct delta_request *request, const struct delta_detail *detail) {
    const struct delta_snapshot *snapshot = request->snapshot;
    const struct delta_metadata *metadata = snapshot->metadata;
    struct arena *arena = request->arena;
    add_fact(out, "Location", request->place.root);
    add_fact(out, "Name", metadata->name);
    add_fact(out, "Description", metadata->description);
    add_fact(out, "Id", metadata->id);
    add_fact(out, "Created", created_text(metadata, arena));
    add_fact(out, "Version",
             arena_printf(arena, "%" PRId64 ", of %s", snapshot->version, utc_text(detail->modified_us).text));
    add_fact(out, "Size",
             arena_printf(arena, "%s, %.1f MiB", count_text(detail->files, "files").text,
                          (double)detail->bytes / (1 << 20)));
    if (detail->rows >= 0) add_fact(out, "Rows", count_text(detail->rows, NULL).text);
    add_list(out, "Partitioned by", metadata->partition_columns);
    add_list(out, "Clustered by", detail->clustering);
    add_fact(out, "Protocol",
             arena_printf(arena, "reader %" PRId64 ", writer %" PRId64, snapshot->protocol->reader_version,
                          snapshot->protocol->writer_version));
    add_list(out, "Features", detail->features);
    add_fact(out, "weir can write", detail->refusal ? arena_printf(arena, "no: %s", detail->refusal) : "yes");
    buffer_append_text(out, "\nColumns\n");
    for (size_t i = 0; i < detail->column_count; i++) add_column(out, &detail->columns[i]);
    add_pairs(out, "Constraints", ": ", detail->constraints);
    add_pairs(out, "Properties", " = ", detail->properties);
}

static bool describe(struct delta_request *request, struct error *err) {
    struct delta_detail detail;
    if (!delta_detail_read(request->snapshot, request->arena, &detail, err)) return false;
    struct buffer out = {.arena = request->arena};
    (request->arguments->values[DELTA_FLAG_JSON] ? append_json : append_text)(&out, request, &detail);
    fputs(buffer_text(&out), stdout);
    return true;
}

const struct delta_task delta_describe_task = {"describe", describe, .takes = 1U << DELTA_FLAG_JSON};
