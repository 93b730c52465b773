#include "connectors/common/lake/file_writer.h"

#include "connectors/common/lake/partition.h"
#include "connectors/common/lake/partition_values.h"
#include "core/base/name_index.h"
#include "core/data/row_codec.h"
#include "core/data/row_size.h"
#include "core/text/percent.h"
#include "core/text/utf8.h"
#include "engine/sink_memory.h"

/* Of a name or a value in a folder's name, before escaping triples it. The log holds the whole value. */
#define FOLDER_TEXT_BYTES 42
/* Deeper partitions get no folder of their own, so that a name fits an object store's 1,024 bytes. */
#define FOLDERS_BYTES 400
/* A file's entry is held this many times over on its way into the log. */
#define ENTRY_COPIES 4

const struct lake_layout *lake_layout_new(const struct lake_schema *schema, bool holds_changes, struct arena *arena,
                                          struct error *err) {
    size_t count = schema->type->field_count;
    struct field *fields = ARENA_ARRAY(arena, struct field, count + 1);
    bool *written = ARENA_ARRAY(arena, bool, count + 1);
    struct lake_layout *layout = ARENA_NEW(arena, struct lake_layout);
    *layout = (struct lake_layout){.schema = schema, .holds_changes = holds_changes, .file_bytes = LAKE_FILE_BYTES};
    for (size_t i = 0; i < count; i++) {
        fields[i] = schema->type->fields[i];
        written[i] = schema->in_files[i] && fields[i].type->id != TYPE_VOID;
    }
    fields[count] = (struct field){LAKE_CHANGE_TYPE, type_of(TYPE_STRING)};
    written[count] = true;
    layout->type = holds_changes ? type_struct(arena, fields, count + 1) : schema->type;
    layout->parquet = parquet_layout_mapped(arena, layout->type, written, schema->codec, err);
    if (!layout->parquet) err->kind = ERR_FATAL;
    return layout->parquet ? layout : NULL;
}

/* Encoding */

struct lake_part {
    struct share {
        struct string_map values;
        const struct parquet_shredded *slab;
    } * shares;
    size_t count;
};

static const char *partition_name(const struct lake_schema *schema, size_t index) {
    return field_physical_name(&schema->type->fields[schema->partition_columns[index]]);
}

static struct string_map values_of(const struct lake_schema *schema, const struct batch *batch, uint32_t row,
                                   struct arena *arena) {
    struct string_pair *pairs = ARENA_ARRAY(arena, struct string_pair, schema->partition_count);
    for (size_t i = 0; i < schema->partition_count; i++) {
        const struct column *column = batch->columns[schema->partition_columns[i]];
        pairs[i] = (struct string_pair){partition_name(schema, i), lake_partition_text(arena, column, row)};
    }
    return (struct string_map){pairs, schema->partition_count};
}

/* The rows of each partition, in their order. */
static struct selection *group_rows(const struct lake_schema *schema, const struct batch *batch, struct selection rows,
                                    struct arena *arena, size_t *count) {
    *count = rows.count > 0;
    if (!schema->partition_count) return arena_copy(arena, &rows, sizeof rows);
    struct column **columns = ARENA_ARRAY(arena, struct column *, schema->partition_count);
    for (size_t i = 0; i < schema->partition_count; i++) columns[i] = batch->columns[schema->partition_columns[i]];
    const struct str *keys = rows_encode(arena, columns, schema->partition_count, rows, batch->size, CODEC_EXACT);
    struct name_index index = {.arena = arena};
    uint32_t *numbers = arena_alloc(arena, rows.count * sizeof *numbers);
    for (uint32_t i = 0; i < rows.count; i++) {
        struct str key = keys[rows.rows[i]];
        numbers[i] = i && str_equal(key, keys[rows.rows[i - 1]]) ? numbers[i - 1] : name_index_add(&index, key);
    }
    *count = index.count;
    return selection_split(arena, rows, numbers, index.count);
}

struct lake_part *lake_encode(const struct lake_layout *layout, struct arena *arena, struct piece *piece,
                              const struct batch *batch, struct selection rows) {
    struct lake_part *part = ARENA_NEW(arena, struct lake_part);
    const struct selection *groups = group_rows(layout->schema, batch, rows, arena, &part->count);
    part->shares = ARENA_ARRAY(arena, struct share, part->count);
    for (size_t i = 0; i < part->count; i++)
        part->shares[i] = (struct share){values_of(layout->schema, batch, groups[i].rows[0], arena),
                                         parquet_shred(layout->parquet, arena, piece, batch, groups[i])};
    return part;
}

static struct lake_part *encode_from_file(const struct lake_layout *layout, struct arena *arena,
                                          const struct lake_file *from, const struct batch *batch,
                                          struct selection rows) {
    struct share share = {from->partition_values, parquet_shred(layout->parquet, arena, NULL, batch, rows)};
    struct lake_part part = {arena_copy(arena, &share, sizeof share), 1};
    return arena_copy(arena, &part, sizeof part);
}

struct str lake_partition_key(const struct lake_schema *schema, struct string_map values, struct arena *arena) {
    struct buffer key = {.arena = arena};
    for (size_t i = 0; i < schema->partition_count; i++) {
        const char *value = lake_partition_find(values, partition_name(schema, i));
        if (value) buffer_append_text(&key, value);
        buffer_append_char(&key, '\0');
    }
    return buffer_str(&key);
}

/* Writing */

struct open_file {
    struct lake_writer *writer;
    struct lake_file entry;
    struct storage_upload *upload;
    struct parquet_written_file *draft;
};

struct lake_writer {
    struct arena *arena, *scratch;
    struct storage *storage;
    const struct lake_layout *layout;
    struct parquet_writer *parquet;
    const char *tag; /* Or NULL. */
    struct open_file **files;
    size_t file_count;
    size_t list_bytes; /* What the entries of the completed files will take. */
    struct name_index partitions;
    struct open_file **current; /* For each partition, the file that takes its rows. */
};

struct lake_writer *lake_writer_new(struct storage *storage, const struct lake_layout *layout, struct room room) {
    struct arena *arena = arena_new();
    struct lake_writer *writer = ARENA_NEW(arena, struct lake_writer);
    *writer = (struct lake_writer){
        arena, arena_new(), storage, layout, parquet_writer_new(layout->parquet, room), .partitions.arena = arena};
    return writer;
}

void lake_writer_free(struct lake_writer *writer) {
    if (!writer) return;
    parquet_writer_free(writer->parquet);
    for (size_t i = 0; i < writer->file_count; i++) storage_upload_free(writer->files[i]->upload);
    arena_free(writer->scratch);
    arena_free(writer->arena);
}

static void put_folder_text(struct buffer *out, const char *text) {
    struct str start = {text, strnlen(text, FOLDER_TEXT_BYTES)};
    partition_escape(out, (struct str){text, utf8_valid_length(start)});
}

void lake_writer_tag(struct lake_writer *writer, const char *tag) { writer->tag = arena_strdup(writer->arena, tag); }

static const char *name_file(const struct lake_layout *layout, struct string_map values, const char *tag,
                             struct arena *arena) {
    const struct lake_schema *schema = layout->schema;
    static const char *const suffixes[] = {[PARQUET_UNCOMPRESSED] = "",
                                           [PARQUET_SNAPPY] = ".snappy",
                                           [PARQUET_GZIP] = ".gz",
                                           [PARQUET_ZSTD] = ".zstd",
                                           [PARQUET_LZ4_RAW] = ".lz4raw"};
    struct buffer name = {.arena = arena};
    buffer_append_text(&name, layout->holds_changes ? "_change_data/" : "");
    for (size_t i = 0; i < schema->partition_count && name.length < FOLDERS_BYTES; i++) {
        const char *column = partition_name(schema, i);
        const char *value = lake_partition_find(values, column);
        put_folder_text(&name, column);
        buffer_append_char(&name, '=');
        if (value && *value)
            put_folder_text(&name, value);
        else
            buffer_append_text(&name, NULL_PARTITION);
        buffer_append_char(&name, '/');
    }
    buffer_printf(&name, "%s-%s%s%s.parquet", layout->holds_changes ? "cdc" : "part", lake_new_id(arena),
                  tag ? tag : "", suffixes[schema->codec]);
    return buffer_text(&name);
}

static bool upload_bytes(void *context, struct str bytes, struct error *err) {
    const struct open_file *file = context;
    return storage_keep_going(file->writer->storage, err) && storage_upload_append(file->upload, bytes, err);
}

static bool complete_entry(void *context, const struct parquet_written_file *draft, struct error *err) {
    struct open_file *file = context;
    struct lake_writer *writer = file->writer;
    const struct lake_schema *schema = writer->layout->schema;
    struct lake_file *entry = &file->entry;
    arena_reset(writer->scratch);
    entry->size = draft->size;
    if (!entry->holds_changes)
        entry->stats = arena_strdup(writer->arena, schema->format->stats_text(draft, schema, writer->scratch));
    size_t text_bytes = strlen(entry->path) + (entry->stats ? strlen(entry->stats) : 0);
    writer->list_bytes += SINK_FILE_BYTES + ENTRY_COPIES * (sizeof *entry + text_bytes);
    return sink_check_file_list(writer->file_count, writer->list_bytes, err);
}

static struct open_file *open_file(struct lake_writer *writer, struct string_map values) {
    const char *name = name_file(writer->layout, values, writer->tag, writer->scratch);
    struct buffer path = {.arena = writer->scratch};
    percent_encode(&path, str_of(name), PERCENT_UNRESERVED "/=");
    struct lake_file entry = {buffer_text(&path), values, .holds_changes = writer->layout->holds_changes,
                              .base_row_id = -1, .row_commit_version = -1};
    struct open_file *file = ARENA_NEW(writer->arena, struct open_file);
    *file = (struct open_file){
        writer, lake_file_copy(writer->arena, entry), storage_upload_begin(writer->storage, name, UPLOAD_NEW),
        parquet_begin(writer->parquet, (struct parquet_output){upload_bytes, file, complete_entry})};
    ARENA_PUSH(writer->arena, writer->files, writer->file_count, file);
    return file;
}

struct parquet_written_file *lake_writer_file(struct lake_writer *writer, struct string_map values) {
    arena_reset(writer->scratch);
    struct str key = lake_partition_key(writer->layout->schema, values, writer->scratch);
    size_t known = writer->partitions.count, number = name_index_add(&writer->partitions, key);
    if (number == known)
        ARENA_PUSH(writer->arena, writer->current, known, open_file(writer, values));
    else if (writer->current[number]->draft->size >= writer->layout->file_bytes)
        writer->current[number] = open_file(writer, values);
    return writer->current[number]->draft;
}

bool lake_writer_append(struct lake_writer *writer, const struct lake_part *part, struct error *err) {
    for (const struct share *share = part->shares; share < part->shares + part->count; share++)
        if (parquet_shredded_rows(share->slab) &&
            !parquet_append(writer->parquet, lake_writer_file(writer, share->values), share->slab, err))
            return false;
    return true;
}

bool lake_writer_add_rows(struct lake_writer *writer, const struct lake_file *from, const struct batch *batch,
                          struct selection rows, struct arena *arena, struct error *err) {
    for (size_t mark = arena_used(arena); rows.count; arena_rewind(arena, mark)) {
        if (!storage_keep_going(writer->storage, err)) return false;
        struct selection slice = rows_take_slice(batch, &rows, sink_slice_bytes(), NULL);
        const struct lake_part *part = from ? encode_from_file(writer->layout, arena, from, batch, slice)
                                            : lake_encode(writer->layout, arena, NULL, batch, slice);
        if (!lake_writer_append(writer, part, err)) return false;
    }
    return true;
}

void lake_writer_help(struct lake_writer *writer) { parquet_encode_pending(writer->parquet); }

bool lake_writer_finish(struct lake_writer *writer, struct pool *pool, struct lake_files *out, struct error *err) {
    if (!writer->file_count) return true;
    struct storage_upload **uploads = ARENA_ARRAY(writer->arena, struct storage_upload *, writer->file_count);
    for (size_t i = 0; i < writer->file_count; i++) uploads[i] = writer->files[i]->upload;
    if (!parquet_finish(writer->parquet, pool, err) || !storage_upload_finish(uploads, writer->file_count, err))
        return false;
    for (size_t i = 0; i < writer->file_count; i++) {
        writer->files[i]->entry.time_ms = lake_now_ms();
        lake_files_add(out, &writer->files[i]->entry);
    }
    return true;
}

void lake_discard(struct storage *storage, const struct lake_files *files) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error ignored;
    for (size_t i = 0; i < files->count; i++)
        if (!storage_remove(storage, lake_path_decode(arena, files->items[i].path), &ignored)) return;
}
