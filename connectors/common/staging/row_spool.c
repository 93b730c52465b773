/*
 * A record is the number of rows, as a varint, the rows, and their provenance. A schema is its DDL and a NUL. This is
 * part of the checkpoint's format.
 */
#include "connectors/common/staging/row_spool.h"

#include "core/base/varint.h"
#include "core/data/row_codec.h"
#include "core/text/ddl.h"

struct str *row_record_make(struct arena *arena, const struct batch *batch, bool traced) {
    struct str *record = ARENA_NEW(arena, struct str);
    struct selection rows = batch->selection;
    if (!rows.count) return record;
    const struct str *encoded =
        rows_encode(arena, batch->columns, batch->schema->field_count, rows, batch->size, CODEC_EXACT);
    size_t size = VARINT_MAX_SIZE;
    FOR_EACH_ROW (row, rows) size += encoded[row].length;

    struct buffer out = {.arena = arena};
    char *at = varint_put(buffer_reserve(&out, traced ? 3 * size : size), rows.count);
    FOR_EACH_ROW (row, rows) at = bytes_put(at, encoded[row].data, encoded[row].length);
    out.length = (size_t)(at - out.data);
    if (traced) provenance_append(&out, batch);
    *record = buffer_str(&out);
    return record;
}

struct row_record row_record_read(struct arena *arena, const struct type *schema, struct str record) {
    uint64_t count;
    const char *at = varint_get(record.data, &count);
    struct batch *rows = batch_new(arena, schema, (uint32_t)count);
    struct str *encoded = arena_alloc(arena, count * sizeof(*encoded));
    for (size_t i = 0; i < schema->field_count; i++)
        rows->columns[i] = column_new(arena, schema->fields[i].type, rows->size);
    for (uint32_t row = 0; row < rows->size; row++) {
        const char *end = row_decode(arena, at, rows->columns, schema->field_count, row);
        encoded[row] = (struct str){at, (size_t)(end - at)};
        at = end;
    }
    return (struct row_record){rows, encoded, {at, (size_t)(record.data + record.length - at)}};
}

bool receipt_takes_schema(const struct connector_binding *binding) {
    struct error err;
    return ddl_parse_schema(snippet_of(ddl_schema_text(binding->arena, binding->schema)), binding->arena, &err) ||
           diagnose(binding->diagnostics, node_pos(binding->node, "from"), "a table cannot have these columns: %s",
                    err.message);
}

void receipt_put_schema(struct buffer *receipt, const struct type *schema) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *text = ddl_schema_text(arena, schema);
    buffer_append(receipt, text, strlen(text) + 1);
}

const struct type *receipt_take_schema(struct arena *arena, struct str *receipt, struct error *err) {
    const char *text = receipt->data, *end = receipt->length ? memchr(text, '\0', receipt->length) : NULL;
    const struct type *schema = end ? ddl_parse_schema(snippet_of(text), arena, err) : NULL;
    if (schema)
        *receipt = (struct str){end + 1, receipt->length - (size_t)(end + 1 - text)};
    else
        error_set(err, ERR_FATAL, "the checkpoint's record of the pending batch is damaged; restore it from a backup");
    return schema;
}
