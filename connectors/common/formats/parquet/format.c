/* `format: parquet`, and the files that a sink writes in one micro-batch. */
#include "connectors/common/formats/encoder.h"
#include "connectors/common/formats/parquet/decoder.h"
#include "connectors/common/formats/parquet/writer.h"
#include "core/base/name_index.h"

struct named_file {
    struct file_output output;
    struct str name;
    struct parquet_written_file *draft;
};

struct files {
    const struct parquet_layout *layout;
    struct file_output output;
    struct parquet_writer *writer;
    struct name_index names;   /* Its arena holds all this. */
    struct named_file **items; /* One for each of `names`. */
};

static const void *layout_new(struct arena *arena, const struct type *schema, const bool *written,
                              enum compression compression, struct error *err) {
    static const enum parquet_codec codecs[] = {[COMPRESSION_NONE] = PARQUET_UNCOMPRESSED,
                                                [COMPRESSION_GZIP] = PARQUET_GZIP,
                                                [COMPRESSION_ZSTD] = PARQUET_ZSTD,
                                                [COMPRESSION_SNAPPY] = PARQUET_SNAPPY};
    return parquet_layout_new(arena, schema, written, codecs[compression], err);
}

static void *writer_new(const void *layout, struct file_output output, struct room room) {
    struct arena *arena = arena_new();
    return arena_copy(arena, &(struct files){layout, output, parquet_writer_new(layout, room), {.arena = arena}},
                      sizeof(struct files));
}

static const void *encode(void *writer, struct piece *piece, const struct batch *batch, struct selection rows) {
    const struct files *files = writer;
    parquet_encode_pending(files->writer);
    return parquet_shred(files->layout, piece->arena, piece, batch, rows);
}

static bool append_bytes(void *context, struct str bytes, struct error *err) {
    const struct named_file *file = context;
    return file->output.append(file->output.context, file->name, bytes, err);
}

static bool append(void *writer, struct str name, const void *slab, struct error *err) {
    struct files *files = writer;
    if (!parquet_shredded_rows(slab)) return true;
    size_t count = files->names.count, number = name_index_add(&files->names, name);
    if (number == count) {
        struct named_file *file = ARENA_NEW(files->names.arena, struct named_file);
        *file = (struct named_file){files->output, files->names.names[number],
                                    parquet_begin(files->writer, (struct parquet_output){append_bytes, file})};
        ARENA_PUSH(files->names.arena, files->items, count, file);
    }
    return parquet_append(files->writer, files->items[number]->draft, slab, err);
}

static bool finish(void *writer, struct pool *pool, struct error *err) {
    return parquet_finish(((struct files *)writer)->writer, pool, err);
}

static void writer_free(void *writer) {
    const struct files *files = writer;
    parquet_writer_free(files->writer);
    arena_free(files->names.arena);
}

static const struct file_writer_type file_writer = {COMPRESSION_SNAPPY, layout_new, writer_new, encode, append, finish,
                                                    writer_free};

const struct format_type parquet_format = {
    .name = "parquet",
    .title = "Parquet",
    .capabilities = FORMAT_STATES_TYPES,
    .spark = {"parquet", "parquet"},
    .read_doc = "[`parquet`](parquet.md) reads only the columns that the pipeline uses.",
    .read_options = (const struct option_def[]){{SCHEMA_OPTIONS}, {0}},
    .read_options_size = sizeof(struct read_options),
    .file_reader = &parquet_file_reader,
    .bind_decoder = decoder_bind_schema,
    .write_doc = "[`parquet`](parquet.md) keeps the columns' types.",
    .extension = ".parquet",
    .file_writer = &file_writer,
};
