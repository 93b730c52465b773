#include "connectors/common/formats/parquet/reader.h"
#include "core/json/json_write.h"
#include "tests/fuzz/fuzz.h"

#define MOST_STRETCHES 20 /* A few bytes can rightly stand for billions of nulls. */

static bool read_bytes(void *context, void *out, size_t length, int64_t offset, struct error *err) {
    const struct str *file = context;
    if (offset < 0 || (size_t)offset > file->length || length > file->length - (size_t)offset)
        return error_set(err, ERR_DATA, "it ends too soon");
    bytes_put(out, file->data + offset, length);
    return true;
}

static void decode(struct parquet_reader *reader, struct parquet_row_range *stretch) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct parquet_rows rows;
    struct error err;
    if (!parquet_decode_part(reader, stretch, arena, NULL, &rows, &err) || !rows.batch) return;
    const struct json_writer *writer = json_writer_new(arena, rows.batch->schema, (struct json_style){0});
    struct buffer text = {.arena = arena};
    FOR_EACH_ROW (row, rows.batch->selection) {
        text.length = 0;
        json_writer_append_row(writer, &text, rows.batch->columns, row);
    }
}

static void fuzz(struct str input, struct arena *scratch) {
    struct error err;
    struct parquet_reader *reader =
        parquet_open((struct parquet_input){read_bytes, &input, (int64_t)input.length, "in"}, &err);
    if (!reader) return;
    const struct type *schema = parquet_schema(reader, scratch, &err);
    struct parquet_row_range stretch = {0};
    if (schema && parquet_select(reader, schema, NULL, &err))
        for (int count = 0; count < MOST_STRETCHES && (parquet_next_part(&stretch) || parquet_claim(reader, &stretch));
             count++)
            decode(reader, &stretch);
    parquet_close(reader);
}
