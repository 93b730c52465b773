/* A row is its number and its length, as varints, and then its bytes. */
#include "connectors/common/staging/row_buckets.h"

#include "core/base/varint.h"
#include "core/data/row_codec.h"
#include "engine/sink_memory.h"

bool row_buckets_add(const struct row_buckets *buckets, struct selection rows, const uint32_t *chosen,
                     const struct str *encoded, uint64_t first_number, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct selection *groups = selection_split(arena, rows, chosen, buckets->count);
    for (size_t bucket = 0, mark = arena_used(arena); bucket < buckets->count; bucket++) {
        size_t size = 0;
        FOR_EACH_ROW (row, groups[bucket]) size += (size_t)2 * VARINT_MAX_SIZE + encoded[row].length;
        if (!size) continue;
        char *start = arena_alloc(arena, size), *at = start;
        FOR_EACH_ROW (row, groups[bucket])
            at = bytes_put_short(varint_put(varint_put(at, first_number + row), encoded[row].length), encoded[row].data,
                                 encoded[row].length);
        if (!overflow_append(buckets->overflow, &buckets->buffers[bucket], (struct str){start, (size_t)(at - start)},
                             err))
            return false;
        arena_rewind(arena, mark);
    }
    return true;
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
    for (uint32_t row = 0; schema->field_count && row < count; row++)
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
