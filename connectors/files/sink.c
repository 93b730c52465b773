/* The `files` sink, and the same for rejects. Each batch adds one whole file to each partition that it has rows for. */
#include "connectors/common/formats/compression.h"
#include "connectors/common/formats/format.h"
#include "connectors/common/formats/format_drift.h"
#include "connectors/common/lake/partition.h"
#include "connectors/files/files.h"
#include "connectors/files/parquet_files.h"
#include "connectors/files/staging.h"

struct sink_options {
    const char *path;
    struct snippet_list partition_by;
    enum compression compression;
    struct encoder_options encoder;
};

static const struct option_def option_defs[] = {
    {.name = "path",
     .type = OPT_PATH,
     .offset = offsetof(struct sink_options, path),
     .required = true,
     .doc = "The folder that gets the `part-*` files. It is created if need be."},
    {.name = "partition_by",
     .type = OPT_LIST,
     .offset = offsetof(struct sink_options, partition_by),
     .doc = "Columns whose values name subfolders, as in `day=2026-03-01/`. They are left out of the files."},
    {.name = "compression",
     .type = OPT_CHOICE,
     .offset = offsetof(struct sink_options, compression),
     .choices = compression_names,
     .doc = "By default `none`, and `snappy` for Parquet, which alone takes it. Other compressed files end in `.gz` or "
            "`.zst`. zstd is several times faster than gzip."},
    {.name = "Formats",
     .type = OPT_GROUP,
     .offset = offsetof(struct sink_options, encoder),
     .table = encoder_option_defs},
    {0},
};

struct files_sink {
    struct sink base;
    struct rescuer *rescuer;
    const struct fit *fit;
    struct partitioning partitioning;
    const struct encoder *encoder;
    enum compression compression;
    const char *extension;
    struct outbox outbox;
    struct staging staging;
    struct parquet_files parquet; /* It has no layout in any other format. */
};

/* The lines, or the Parquet values, of each partition of one batch of rows. */
struct part {
    struct partition *partitions;
    struct str *lines;
    const struct parquet_slab **slabs;
    size_t count;
};

static bool bind_parquet(const struct connector_binding *binding, enum compression compression,
                         struct files_sink *sink) {
    static const enum parquet_codec codecs[] = {[COMPRESSION_NONE] = PARQUET_UNCOMPRESSED,
                                                [COMPRESSION_GZIP] = PARQUET_GZIP,
                                                [COMPRESSION_ZSTD] = PARQUET_ZSTD,
                                                [COMPRESSION_SNAPPY] = PARQUET_SNAPPY};
    enum parquet_codec codec = node_get(binding->node, "compression") ? codecs[compression] : PARQUET_SNAPPY;
    struct error err;
    sink->parquet.staging = &sink->staging;
    sink->parquet.layout = parquet_layout_new(binding->arena, binding->schema, sink->partitioning.written, codec, &err);
    return sink->parquet.layout || diagnose(binding->diagnostics, node_pos(binding->node, "format"), "%s", err.message);
}

static bool bind_compression(const struct connector_binding *binding, const struct sink_options *options,
                             struct files_sink *sink) {
    if (options->encoder.format == FORMAT_PARQUET) return bind_parquet(binding, options->compression, sink);
    sink->compression = options->compression;
    return sink->compression != COMPRESSION_SNAPPY ||
           diagnose(binding->diagnostics, node_pos(binding->node, "compression"),
                    "snappy is for format parquet; use zstd or gzip");
}

static struct sink *bind_with(const struct connector_binding *binding, const struct sink_options *options,
                              bool disposable) {
    struct files_sink *sink = ARENA_NEW(binding->arena, struct files_sink);
    if (!partitioning_bind(&sink->partitioning, options->partition_by, options->path, binding)) return NULL;
    const bool *is_key = sink->partitioning.is_key;
    struct connector_binding held = *binding;
    sink->rescuer = rescuer_bind(binding);
    sink->fit = format_follow_drift(sink->rescuer, options->encoder.format, is_key, &held);
    if (sink->fit && !partitioning_bind(&sink->partitioning, options->partition_by, options->path, &held)) return NULL;
    sink->encoder = encoder_bind(&held, &options->encoder, sink->partitioning.written, FRAMING_STREAM);
    if (!sink->encoder || !bind_compression(&held, options, sink)) return NULL;
    sink->base = (struct sink){.type = &files_sink,
                               .identity = arena_printf(binding->arena, "folder %s", options->path),
                               .local_path = options->path,
                               .is_key = is_key};
    sink->outbox = (struct outbox){.root = options->path, .disposable = disposable};
    sink->extension = arena_printf(binding->arena, "%s%s", encoder_extension(sink->encoder),
                                   compression_extension(sink->compression));
    struct str header = compress_member(sink->compression, encoder_header(sink->encoder), binding->arena);
    sink->staging = (struct staging){.outbox = &sink->outbox, .header = header};
    return &sink->base;
}

static struct sink *sink_bind(const struct connector_binding *binding) {
    return bind_with(binding, binding->options, false);
}

struct sink *files_bind_rejects(const struct connector_binding *binding, const char *folder) {
    struct sink_options *options = ARENA_NEW(binding->arena, struct sink_options);
    options->path = arena_strdup(binding->arena, folder);
    struct sink *sink = bind_with(binding, options, true);
    /* The folder follows the checkpoint, which may be moved. */
    if (sink) sink->identity = "the rejects folder";
    return sink;
}

static bool sink_open(struct sink *base, const struct connector_context *context, const struct sink_recovery *recovery,
                      struct error *err) {
    struct files_sink *sink = (struct files_sink *)base;
    rescuer_open(sink->rescuer, context);
    return outbox_open(&sink->outbox, context, recovery, err);
}

static void sink_begin(struct sink *base, struct commit_marker marker) {
    struct files_sink *sink = (struct files_sink *)base;
    staging_clear(&sink->staging);
    sink->staging.marker = marker;
    if (sink->parquet.layout) parquet_files_begin(&sink->parquet);
}

static bool sink_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **result) {
    const struct files_sink *sink = (struct files_sink *)base;
    struct part *part = *result = ARENA_NEW(piece->arena, struct part);
    batch = fit_or_reject(sink->fit, piece, batch);
    part->partitions = partition_rows(&sink->partitioning, piece, batch, &part->count);
    if (sink->parquet.layout) {
        parquet_help(sink->parquet.writer);
        part->slabs = ARENA_ARRAY(piece->arena, const struct parquet_slab *, part->count);
        for (size_t i = 0; i < part->count; i++)
            part->slabs[i] = parquet_shred(sink->parquet.layout, piece->arena, piece, batch, part->partitions[i].rows);
        return true;
    }
    part->lines = ARENA_ARRAY(piece->arena, struct str, part->count);
    for (size_t i = 0; i < part->count; i++) {
        struct buffer lines = {.arena = piece->arena};
        encode_lines(sink->encoder, batch, part->partitions[i].rows, &lines);
        part->lines[i] = compress_member(sink->compression, buffer_str(&lines), piece->arena);
    }
    return true;
}

static bool sink_append(struct sink *base, void *encoded, struct error *err) {
    struct files_sink *sink = (struct files_sink *)base;
    const struct part *part = encoded;
    for (size_t i = 0; i < part->count; i++) {
        if (part->slabs) {
            if (!parquet_files_append(&sink->parquet, part->partitions[i].folder, part->slabs[i], err)) return false;
            continue;
        }
        struct str lines = part->lines[i];
        if (lines.length && !staging_append(&sink->staging, part->partitions[i].folder, lines, err)) return false;
    }
    return true;
}

static bool sink_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    struct files_sink *sink = (struct files_sink *)base;
    bool staged = (!sink->parquet.writer || parquet_finish(sink->parquet.writer, sink->outbox.context->pool, err)) &&
                  staging_finish(&sink->staging, sink->extension, receipt, err);
    parquet_files_clear(&sink->parquet);
    staging_clear(&sink->staging);
    return staged;
}

static bool sink_sync(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    return outbox_sync(&((struct files_sink *)base)->outbox, marker, receipt, err);
}

static bool sink_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    return outbox_publish(&((struct files_sink *)base)->outbox, marker, receipt, err);
}

static void sink_close(struct sink *base) {
    struct files_sink *sink = (struct files_sink *)base;
    parquet_files_clear(&sink->parquet);
    staging_clear(&sink->staging);
    outbox_close(&sink->outbox);
}

const struct sink_type files_sink = {
    .name = "files",
    .doc =
        "Writes each batch as new files in a folder, exactly once. A file that is visible is whole and never changes.",
    .options = option_defs,
    .options_size = sizeof(struct sink_options),
    .modes = 1U << MODE_APPEND,
    .capabilities = SINK_PACED | SINK_OVERLAPS,
    .bind = sink_bind,
    .open = sink_open,
    .begin = sink_begin,
    .encode = sink_encode,
    .append = sink_append,
    .stage = sink_stage,
    .sync = sink_sync,
    .publish = sink_publish,
    .close = sink_close,
};
