/* `format: binary`, Spark's `binaryFile`: each file is one row, with its bytes as they are. */
#include "connectors/common/formats/file_reader.h"
#include "core/base/memory.h"
#include "core/text/percent.h"
#include "core/text/utf8.h"

enum { PATH, MODIFICATION_TIME, LENGTH, CONTENT };

struct binary_file {
    const struct decoder *decoder;
    struct file_input input;
    bool is_claimed;
};

static bool needs_bytes(const struct decoder *decoder, int64_t size) {
    return decoder_reads_column(decoder, CONTENT) && (size_t)size <= decoder_record_limit(decoder);
}

static bool open_file(const struct decoder *decoder, struct file_input input, void **opened, struct error *err) {
    (void)err;
    struct binary_file *file = *opened = mem_alloc(sizeof *file);
    *file = (struct binary_file){decoder, input};
    return true;
}

static enum claim claim_file(void *opened, struct piece *piece, void **split) {
    (void)piece, (void)split;
    struct binary_file *file = opened;
    bool was_claimed = file->is_claimed;
    file->is_claimed = true;
    return was_claimed ? CLAIM_END : CLAIM_PIECE;
}

/* Hadoop's spelling, which escapes nothing, unlike `_metadata.file_path`. But a STRING must be UTF-8. */
static struct str path_text(const char *path, struct arena *arena) {
    struct buffer text = {.arena = arena};
    if (*path == '/') buffer_append_text(&text, "file:");
    if (utf8_is_valid(str_of(path)))
        buffer_append_text(&text, path);
    else
        percent_encode_keeping_utf8(&text, str_of(path), "/:=" PERCENT_UNRESERVED);
    return buffer_str(&text);
}

static bool refuse_size(const struct binary_file *file, struct piece *piece) {
    const char *message = arena_printf(
        piece->arena, "the file has %lld bytes, which is more than %s, and then copy the file to a new name",
        (long long)file->input.size, decoder_record_limit_text(file->decoder, piece->arena));
    /* The file is whole, so a table's usual advice would mislead. */
    if (file->input.must_be_whole) return error_set(piece->err, ERR_DATA, "%s: %s", file->input.path, message);
    return file_input_reject(&file->input, piece, REJECT_MALFORMED, message);
}

static bool read_file(void *opened, struct piece *piece, void *split) {
    (void)split;
    const struct binary_file *file = opened;
    const struct file_input *input = &file->input;
    size_t size = (size_t)input->size;

    const struct type *schema = file->decoder->schema;
    struct batch *batch = batch_new(piece->arena, schema, 1);
    batch->origin = arena_copy(piece->arena, &(struct origin){.file = input->path}, sizeof(struct origin));
    for (size_t i = 0; i < schema->field_count; i++)
        batch->columns[i] = column_new(piece->arena, schema->fields[i].type, 1);
    column_set_str(batch->columns[PATH], 0, path_text(input->path, piece->arena));
    column_set_i64(batch->columns[MODIFICATION_TIME], 0, input->modified_us);
    column_set_i64(batch->columns[LENGTH], 0, input->size);
    if (!decoder_reads_column(file->decoder, CONTENT)) return piece_emit(piece, batch);
    if (size > decoder_record_limit(file->decoder)) return refuse_size(file, piece);

    char *content = arena_alloc(piece->arena, size);
    struct error problem;
    ssize_t got = input->read_at(input->context, content, size, 0, &problem);
    if (!input->check(input->context, got < 0 ? &problem : NULL, piece->err)) return false;
    if (got != input->size)
        return file_input_reject(input, piece, REJECT_CHANGED,
                                 got < 0 ? problem.message : "the file ends before the size that it shows");
    column_set_str(batch->columns[CONTENT], 0, (struct str){content, size});
    return piece_emit(piece, batch);
}

static const struct file_reader_type file_reader = {needs_bytes, open_file, claim_file, read_file, mem_free};

const struct format_type binary_format = {
    .name = "binary",
    .title = "binary",
    .spark = {"binaryFile"},
    .read_doc = "[`binary`](formats.md#binary-files) gives each file as one row, with its bytes as they are.",
    .read_options = (const struct option_def[]){{RECORD_SIZE_OPTIONS}, {0}},
    .read_options_size = sizeof(struct read_options),
    .columns = "path STRING, modificationTime TIMESTAMP, length BIGINT, content BINARY",
    .file_reader = &file_reader,
};
