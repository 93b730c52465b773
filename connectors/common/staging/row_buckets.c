/* A row is its number and its length, as varints, and then its bytes. */
#include "connectors/common/staging/row_buckets.h"

#include "core/base/varint.h"
#include "core/data/row_codec.h"
#include "engine/sink_memory.h"

bool row_buckets_add(const struct row_buckets *buckets, size_t bucket, uint64_t number, struct str row,
                     struct error *err) {
    AUTO_BUFFER struct buffer entry = {0};
    char *at = buffer_reserve(&entry, 2 * VARINT_MAX_SIZE + row.length);
    buffer_end_at(&entry, bytes_put(varint_put(varint_put(at, number), row.length), row.data, row.length));
    return overflow_append(buckets->overflow, &buckets->buffers[bucket], buffer_str(&entry), err);
}

struct reading {
    const struct type *schema;
    const struct cancel *stopping;
    row_buckets_visitor *visit;
    void *context;
    struct arena *arena;
};

/* Takes a batch of rows off the start of `*bytes`. */
static struct row_record take_rows(const struct reading *reading, struct str *bytes, uint64_t *numbers) {
    struct arena *arena = reading->arena;
    const struct type *schema = reading->schema;
    struct str *encoded = arena_alloc(arena, BATCH_ROWS * sizeof *encoded);
    const char *at = bytes->data, *end = at + bytes->length;
    uint32_t count = 0;
    for (size_t size = 0, most = sink_slice_bytes(); at < end && count < BATCH_ROWS && size < most; count++) {
        uint64_t length;
        at = varint_get(varint_get(at, &numbers[count]), &length);
        encoded[count] = (struct str){at, length};
        at += length;
        size += length + schema->field_count * COLUMN_SLOT_BYTES;
    }
    *bytes = (struct str){at, (size_t)(end - at)};
    struct batch *rows = batch_new(arena, schema, count);
    for (size_t i = 0; i < schema->field_count; i++)
        rows->columns[i] = column_new(arena, schema->fields[i].type, count);
    for (uint32_t row = 0; row < count; row++)
        row_decode(arena, encoded[row].data, rows->columns, schema->field_count, row);
    return (struct row_record){rows, encoded};
}

static bool visit_stretch(void *context, struct str bytes, struct error *err) {
    const struct reading *reading = context;
    for (; bytes.length; arena_reset(reading->arena)) {
        if (cancel_is_set(reading->stopping)) return error_cancelled(err);
        uint64_t *numbers = arena_alloc(reading->arena, BATCH_ROWS * sizeof *numbers);
        struct row_record record = take_rows(reading, &bytes, numbers);
        if (!reading->visit(reading->context, &record, numbers, reading->arena, err)) return false;
    }
    return true;
}

bool row_buckets_read(const struct row_buckets *buckets, size_t bucket, const struct cancel *stopping,
                      row_buckets_visitor *visit, void *context, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct reading reading = {buckets->schema, stopping, visit, context, arena};
    return overflow_read(buckets->overflow, &buckets->buffers[bucket], visit_stretch, &reading, err);
}
