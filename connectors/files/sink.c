/* The `files` sink, and the same for rejects. Each batch adds one whole file to each partition that it has rows for. */
#include "connectors/common/formats/encoder.h"
#include "connectors/common/lake/partition.h"
#include "connectors/files/files.h"
#include "connectors/files/joining.h"
#include "connectors/files/staging.h"

struct sink_options {
    const char *path;
    struct snippet_list partition_by;
    enum compression compression;
    struct option_choice format;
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
    {.name = "format",
     .type = OPT_VARIANT,
     .offset = offsetof(struct sink_options, format),
     .fallback = "json",
     .variant = formats_to_write_files},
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
    struct committer committer;
    struct staging staging;
    struct joining joining; /* Only for rejects. */

    /* For a format whose files are not lines; otherwise NULL. */
    const struct file_writer_type *writer_type;
    const void *layout;
    void *writer; /* From `begin` to `stage`. */
};

/* One batch of rows, encoded for each of its partitions. */
struct part {
    struct partition *partitions;
    const void **encoded; /* The writer's parts, or else lines as a `struct str`. */
    size_t count;
};

static bool bind_compression(const struct connector_binding *binding, enum compression compression,
                             struct files_sink *sink) {
    if (!sink->writer_type) {
        sink->compression = compression;
        return compression != COMPRESSION_SNAPPY ||
               DIAGNOSE_OPTION(binding, "compression", "snappy is for format parquet; use zstd or gzip");
    }
    if (!node_get(binding->node, "compression")) compression = sink->writer_type->compression;
    struct error err;
    sink->layout =
        sink->writer_type->layout_new(binding->arena, binding->schema, sink->partitioning.written, compression, &err);
    return sink->layout || DIAGNOSE_OPTION(binding, "format", "%s", err.message);
}

static struct sink *bind_with(const struct connector_binding *binding, const struct sink_options *options,
                              bool disposable) {
    struct files_sink *sink = ARENA_NEW(binding->arena, struct files_sink);
    if (!partitioning_bind(&sink->partitioning, options->partition_by, options->path, binding)) return NULL;
    const bool *is_key = sink->partitioning.is_key;
    struct connector_binding held = *binding;
    sink->rescuer = rescuer_bind(binding);
    const struct format_type *format = options->format.type;
    sink->writer_type = format->file_writer;
    sink->fit = encoder_fit(sink->rescuer, format, is_key, &held);
    if (sink->fit && !partitioning_bind(&sink->partitioning, options->partition_by, options->path, &held)) return NULL;
    sink->encoder = encoder_bind(&held, &options->format, sink->partitioning.written, FRAMING_STREAM);
    if (!sink->encoder || !bind_compression(&held, options->compression, sink)) return NULL;
    sink->base = (struct sink){.type = &files_sink,
                               .identity = arena_printf(binding->arena, "folder %s", options->path),
                               .local_path = options->path,
                               .is_key = is_key};
    sink->committer = (struct committer){.root = options->path, .disposable = disposable};
    sink->extension = arena_printf(binding->arena, "%s%s", format->extension, compression_extension(sink->compression));
    struct str header = compress_member(sink->compression, sink->encoder->header, binding->arena);
    sink->staging = (struct staging){.committer = &sink->committer, .header = header};
    return &sink->base;
}

static struct sink *sink_bind(const struct connector_binding *binding) {
    return bind_with(binding, binding->options, false);
}

struct sink *files_bind_rejects(const struct connector_binding *binding, const char *folder) {
    struct sink_options *options = ARENA_NEW(binding->arena, struct sink_options);
    *options = (struct sink_options){arena_strdup(binding->arena, folder), .format = {&json_format}};
    struct sink *sink = bind_with(binding, options, true);
    /* The folder follows the checkpoint, which may be moved. */
    if (sink) sink->identity = "the rejects folder";
    return sink;
}

static bool sink_open(struct sink *base, const struct connector_context *context, const struct sink_recovery *recovery,
                      struct error *err) {
    struct files_sink *sink = (struct files_sink *)base;
    rescuer_open(sink->rescuer, context);
    sink->joining = (struct joining){&sink->committer};
    return committer_open(&sink->committer, context, recovery, err) &&
           (!sink->committer.disposable || joining_recover(&sink->committer, err));
}

static bool append_bytes(void *staging, struct str folder, struct str bytes, struct error *err) {
    return !bytes.length || staging_append(staging, folder, bytes, err);
}

static void clear_batch(struct files_sink *sink) {
    if (sink->writer) sink->writer_type->writer_free(sink->writer);
    sink->writer = NULL;
    staging_clear(&sink->staging);
}

static void sink_begin(struct sink *base, struct commit_marker marker) {
    struct files_sink *sink = (struct files_sink *)base;
    clear_batch(sink);
    sink->staging.marker = marker;
    if (sink->layout)
        sink->writer = sink->writer_type->writer_new(sink->layout, (struct file_output){append_bytes, &sink->staging},
                                                     sink->committer.context->room);
}

static const struct str *compressed_lines(const struct files_sink *sink, struct arena *arena, const struct batch *batch,
                                          struct selection rows) {
    struct buffer lines = {.arena = arena};
    encode_lines(sink->encoder, batch, rows, &lines);
    struct str member = compress_member(sink->compression, buffer_str(&lines), arena);
    return arena_copy(arena, &member, sizeof member);
}

static bool sink_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **result) {
    const struct files_sink *sink = (struct files_sink *)base;
    struct part *part = *result = ARENA_NEW(piece->arena, struct part);
    batch = fit_or_reject(sink->fit, piece, batch);
    part->partitions = partition_rows(&sink->partitioning, piece, batch, &part->count);
    part->encoded = ARENA_ARRAY(piece->arena, const void *, part->count);
    for (size_t i = 0; i < part->count; i++)
        part->encoded[i] = sink->writer
                               ? sink->writer_type->encode(sink->writer, piece, batch, part->partitions[i].rows)
                               : compressed_lines(sink, piece->arena, batch, part->partitions[i].rows);
    return true;
}

static bool sink_append(struct sink *base, void *encoded, struct error *err) {
    struct files_sink *sink = (struct files_sink *)base;
    const struct part *part = encoded;
    for (size_t i = 0; i < part->count; i++) {
        struct str folder = part->partitions[i].folder;
        if (sink->writer ? !sink->writer_type->append(sink->writer, folder, part->encoded[i], err)
                         : !append_bytes(&sink->staging, folder, *(const struct str *)part->encoded[i], err))
            return false;
    }
    return true;
}

static bool sink_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    struct files_sink *sink = (struct files_sink *)base;
    bool staged = (!sink->writer || sink->writer_type->finish(sink->writer, sink->committer.context->pool, err)) &&
                  staging_finish(&sink->staging, sink->extension, receipt, err);
    clear_batch(sink);
    return staged;
}

static bool sink_sync(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    return committer_sync(&((struct files_sink *)base)->committer, marker, receipt, err);
}

static bool sink_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    return committer_publish(&((struct files_sink *)base)->committer, marker, receipt, &base->cost.files, err);
}

static bool sink_release(struct sink *base, struct commit_marker marker, struct error *err) {
    (void)marker, (void)err;
    struct files_sink *sink = (struct files_sink *)base;
    if (sink->committer.disposable) joining_after_batch(&sink->joining);
    return true;
}

static void sink_close(struct sink *base) {
    struct files_sink *sink = (struct files_sink *)base;
    clear_batch(sink);
    committer_close(&sink->committer);
}

const struct sink_type files_sink = {
    .name = "files",
    .doc =
        "Writes each batch as new files in a folder, exactly once. A file that is visible is whole and never changes.",
    .options = option_defs,
    .options_size = sizeof(struct sink_options),
    .modes = 1U << MODE_APPEND,
    .capabilities = SINK_PACED | SINK_OVERLAPS | SINK_EXACTLY_ONCE,
    .bind = sink_bind,
    .open = sink_open,
    .begin = sink_begin,
    .encode = sink_encode,
    .append = sink_append,
    .stage = sink_stage,
    .sync = sink_sync,
    .publish = sink_publish,
    .release = sink_release,
    .close = sink_close,
};
