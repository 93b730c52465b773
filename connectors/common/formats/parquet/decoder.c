#include "connectors/common/formats/parquet/decoder.h"

#include "connectors/common/formats/inference/conversion.h"
#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/parquet/convert.h"
#include "core/data/inferred_column.h"
#include "core/json/json_write.h"
#include "core/os/turn.h"

/* A second reader, of all columns, so that a reject has the whole row although a pipeline reads only some. */
struct whole_rows {
    bool is_tried;
    struct parquet_reader *reader; /* NULL until the first reject, and when the first reader has all columns. */
    struct arena *arena;           /* Holds `batch`. */
    struct parquet_row_range stretch;
    const struct batch *batch; /* Of `stretch`; NULL if that is damaged. */
    bool lacks_last;           /* As in struct parquet_rows. */
};

struct parquet_file {
    struct arena *arena;
    struct file_input source;
    struct parquet_input input;
    struct parquet_reader *reader;
    const struct type *read; /* What `reader` gives. */
    const struct conversion *conversion;
    uint32_t next_ticket;
    struct turn turn; /* Splits reject their rows in file order, since `whole` only goes forward. */
    struct whole_rows whole;
    atomic_bool read_failed;
};

struct split {
    struct parquet_row_range rows;
    uint32_t ticket;
};

/* Opening */

static const struct field *names_of(struct arena *arena, const struct shape *shape) {
    struct field *fields = ARENA_ARRAY(arena, struct field, shape->child_count);
    for (size_t i = 0; i < shape->child_count; i++) fields[i].name = shape->children[i].name;
    return fields;
}

static const struct type *type_to_read(const struct decoder *decoder, struct arena *arena, const struct shape *shape,
                                       const struct type *to, struct error *err);

static const struct type *fields_to_read(const struct decoder *decoder, struct arena *arena, const struct shape *shape,
                                         const struct type *to, struct error *err) {
    const int *places = writer_field_places(decoder, arena, to, names_of(arena, shape), shape->child_count);
    struct field *fields = ARENA_ARRAY(arena, struct field, shape->child_count);
    size_t count = 0;
    for (size_t i = 0; i < shape->child_count; i++) {
        const struct shape *child = &shape->children[i];
        if (places[i] == PLACE_NONE) continue;
        if (places[i] == PLACE_UNMATCHED && shape_find_child(shape, child->name) != child) {
            error_set(err, ERR_DATA, "it has two columns called '%s'", child->name);
            return NULL;
        }
        const struct type *target = places[i] < 0 ? type_of(TYPE_VOID) : to->fields[places[i]].type;
        fields[count] = (struct field){child->name, type_to_read(decoder, arena, child, target, err)};
        if (!fields[count++].type) return NULL;
    }
    return type_struct(arena, fields, count);
}

/* The file's own type, less the fields that `to` has no use for. NULL on failure. */
static const struct type *type_to_read(const struct decoder *decoder, struct arena *arena, const struct shape *shape,
                                       const struct type *to, struct error *err) {
    if (shape->kind == TYPE_STRUCT && to->id == TYPE_STRUCT && !shape->unsupported) {
        const struct type names = {TYPE_STRUCT, .field_count = shape->child_count, .fields = names_of(arena, shape)};
        if (!type_is_union(&names) || to == decoder->schema) return fields_to_read(decoder, arena, shape, to, err);
    }
    if (to->layout == LAYOUT_SPAN && shape->kind == to->id) {
        struct field parts[2] = {0};
        for (size_t i = 0; i < to->field_count; i++)
            if (!(parts[i].type = type_to_read(decoder, arena, &shape->children[i], to->fields[i].type, err)))
                return NULL;
        return type_nested(arena, to->id, parts, to->field_count);
    }
    const struct shape *unsupported;
    const struct type *own = shape_type(arena, shape, &unsupported);
    if (!own)
        error_set(err, ERR_DATA, "column '%s' holds Parquet's %s, which weir cannot read; leave it out of `schema`%s",
                  shape->name, unsupported->unsupported, to->id == TYPE_VOID ? ", and go without rescued data" : "");
    bool is_wanted_raw = own && ((own->id == TYPE_STRING && to->id == TYPE_BINARY) ||
                                 (to->id == TYPE_BIGINT && !type_is_inferred(to) && counts_nanoseconds(shape)));
    return is_wanted_raw ? to : own;
}

static bool select_columns(const struct decoder *decoder, struct parquet_file *file, struct error *err) {
    const struct shape *root = &parquet_footer(file->reader)->root;
    const char *mismatch = writer_schema_mismatch(decoder, file->arena, names_of(file->arena, root), root->child_count);
    if (mismatch) return error_set(err, ERR_DATA, "%s", mismatch);
    file->read = type_to_read(decoder, file->arena, root, decoder->schema, err);
    if (!file->read) return false;
    file->conversion = conversion_new(decoder, file->arena, file->read);
    if (!parquet_select(file->reader, file->read, NULL, err)) return false;
    parquet_expect_conversion(file->reader, decoder->needed, conversion_growth(decoder, file->read));
    return true;
}

static bool has_only_nulls(const struct footer *footer, const struct shape *leaf) {
    for (size_t i = 0; i < footer->group_count; i++) {
        const struct chunk_metadata *chunk = &footer->groups[i].chunks[leaf->first_leaf];
        if (chunk->nulls != chunk->levels) return false;
    }
    return true;
}

/* pandas makes a DOUBLE of any column whose values are all missing, which says nothing of those to come. */
static const struct type *without_pandas_null_doubles(const struct footer *footer, struct arena *arena,
                                                      const struct type *writer) {
    if (!footer->is_from_pandas) return writer;
    struct field *fields = arena_copy(arena, writer->fields, writer->field_count * sizeof *fields);
    for (size_t i = 0; i < writer->field_count; i++)
        if (fields[i].type->id == TYPE_DOUBLE && has_only_nulls(footer, &footer->root.children[i]))
            fields[i].type = type_of(TYPE_VOID);
    return type_struct(arena, fields, writer->field_count);
}

static bool note_schema(const struct decoder *decoder, struct parquet_file *file, bool *changes_schema,
                        struct error *err) {
    if (!drift_may_change_schema(decoder->drift)) return true;
    const struct type *writer = parquet_schema(file->reader, file->arena, err);
    if (!writer) return false;
    writer = without_pandas_null_doubles(parquet_footer(file->reader), file->arena, writer);
    *changes_schema =
        writer_changes_schema(decoder, (struct input_origin){file->source.rank, file->input.name}, writer, file->arena);
    return true;
}

static bool read_exactly(void *context, void *out, size_t length, int64_t offset, struct error *err) {
    struct parquet_file *file = context;
    const struct file_input *source = &file->source;
    ssize_t got = source->read_at(source->context, out, length, offset, err);
    if (got != (ssize_t)length) file->read_failed = true;
    return got == (ssize_t)length ||
           (got >= 0 && error_set(err, ERR_TRANSIENT, "%s changed while it was being read", source->path));
}

static void close_file(void *opened) {
    struct parquet_file *file = opened;
    parquet_close(file->whole.reader);
    arena_free(file->whole.arena);
    parquet_close(file->reader);
    arena_free(file->arena);
}

static bool open_file(const struct decoder *decoder, struct file_input source, void **opened, struct error *err) {
    struct arena *arena = arena_new();
    struct parquet_file *file = ARENA_NEW(arena, struct parquet_file);
    *file = (struct parquet_file){
        arena, source, {read_exactly, file, source.size, source.path, decoder->rules.zone, decoder->checkpoint_path}};
    file->reader = parquet_open(file->input, err);
    struct named_columns *named = source.named;
    named->is_known = file->reader && named->has;
    for (size_t i = 0; named->is_known && i < decoder->schema->field_count; i++)
        named->has[i] = shape_find_child(&parquet_footer(file->reader)->root, decoder->schema->fields[i].name);
    bool changes_schema = false;
    bool good = file->reader && note_schema(decoder, file, &changes_schema, err) &&
                (changes_schema || select_columns(decoder, file, err));
    *opened = good && !changes_schema ? file : NULL;
    if (!*opened) close_file(file);
    return good || (err->kind == ERR_DATA && error_prefix(err, "the file cannot be read"));
}

static enum claim claim_rows(void *opened, struct piece *piece, void **work) {
    struct parquet_file *file = opened;
    struct split *split = *work = ARENA_NEW(piece->arena, struct split);
    split->ticket = file->next_ticket++;
    return parquet_claim(file->reader, &split->rows) ? CLAIM_PIECE : CLAIM_END;
}

/* Rejecting. Failures of the second reader only cost a reject the columns that the first one does not have. */

static void open_whole_rows(struct parquet_file *file) {
    struct whole_rows *whole = &file->whole;
    struct error ignored;
    whole->is_tried = true;
    const struct type *all = shape_readable_type(file->arena, &parquet_footer(file->reader)->root);
    if (!all || type_equal(all, file->read)) return;
    struct parquet_reader *reader = parquet_open(file->input, &ignored);
    whole->arena = arena_new();
    if (reader && parquet_select(reader, all, NULL, &ignored))
        whole->reader = reader;
    else
        parquet_close(reader);
}

/* Moves on to the stretch that has `row`. False when that cannot be read. */
static bool find_whole_row(struct parquet_file *file, int64_t row) {
    struct whole_rows *whole = &file->whole;
    if (!whole->is_tried) open_whole_rows(file);
    if (!whole->reader) return false;
    while (row >= whole->stretch.first_row + whole->stretch.rows) {
        struct parquet_rows rows;
        struct error ignored;
        if (!parquet_next_part(&whole->stretch)) {
            parquet_skip_groups(whole->reader, row);
            if (!parquet_claim(whole->reader, &whole->stretch)) return false;
        }
        arena_reset(whole->arena);
        bool good = parquet_decode_part(whole->reader, &whole->stretch, whole->arena, NULL, &rows, &ignored);
        whole->batch = good ? rows.batch : NULL;
        whole->lacks_last = good && rows.lacks_last;
    }
    return whole->batch && row >= whole->stretch.first_row &&
           row < whole->stretch.first_row + whole->stretch.rows - whole->lacks_last;
}

static void reject_row(struct parquet_file *file, struct piece *piece, const struct batch *read, uint32_t slot,
                       const char *problem) {
    int64_t line = read->origin->positions[slot];
    if (find_whole_row(file, line - 1)) {
        read = file->whole.batch;
        slot = (uint32_t)(line - 1 - file->whole.stretch.first_row);
    }
    AUTO_ARENA struct arena *scratch = arena_new();
    struct buffer json = {.arena = scratch};
    json_writer_append_row(json_writer_new(scratch, read->schema, (struct json_style){0}), &json, read->columns, slot);
    struct str record = buffer_str(&json);
    struct origin origin = {.file = file->input.name, .format = "row", .records = &record, .positions = &line};
    piece_reject_record(piece, &origin, 0, REJECT_MALFORMED, problem);
}

static void reject_rows(struct parquet_file *file, struct piece *piece, const struct parquet_rows *read) {
    uint32_t count = read->batch->size - read->lacks_last;
    for (uint32_t slot = 0; slot < count; slot++)
        if (read->failures[slot]) reject_row(file, piece, read->batch, slot, read->failures[slot]);
    if (read->lacks_last)
        piece_reject_record(piece, read->batch->origin, count, REJECT_MALFORMED, read->failures[count]);
}

/* Decoding */

static struct batch *convert_rows(const struct parquet_file *file, struct arena *arena, const struct batch *read,
                                  const char ***failures) {
    struct column rows = {file->read, read->size,
                          .children = ARENA_ARRAY(arena, struct column, file->read->field_count)};
    for (size_t i = 0; i < file->read->field_count; i++) rows.children[i] = *read->columns[i];
    struct batch *batch =
        conversion_apply(file->conversion, arena, (struct input_origin){.file = file->input.name}, &rows, failures);
    if (*failures) batch->selection = selection_without(arena, *failures, batch->size);
    batch->origin = read->origin;
    return batch;
}

/* Rows that do not fit are rejected, each with all of its columns as JSON. Damage costs the rest of a row group. */
static bool read_part(struct parquet_file *file, struct piece *piece, struct split *split) {
    const struct file_input *source = &file->source;
    struct parquet_rows read = {0};
    struct error problem;
    bool good = parquet_decode_part(file->reader, &split->rows, piece->arena, piece, &read, &problem);
    /* The file is not at fault: a dictionary does not fit in memory_limit, a spill has failed, or this is a stop. */
    if (!good && problem.kind != ERR_DATA && !file->read_failed) {
        *piece->err = problem;
        return error_prefix(piece->err, "%s", source->path);
    }
    struct batch *batch = good && read.batch ? convert_rows(file, piece->arena, read.batch, &read.failures) : NULL;
    if (!piece_await(piece, &file->turn, split->ticket)) return false;
    if (batch && read.failures) reject_rows(file, piece, &read);
    if (!split->rows.rows_left) turn_pass(&file->turn);

    bool is_damaged = !good && problem.kind == ERR_DATA;
    if (!source->check(source->context, good || is_damaged ? NULL : &problem, piece->err)) return false;
    if (!good) return file_input_reject(source, piece, is_damaged ? REJECT_MALFORMED : REJECT_CHANGED, problem.message);
    /* A reject has the row as JSON, not the file's bytes. */
    if (batch && batch->selection.count < batch->size) *source->partly_kept = true;
    return !batch || !batch->selection.count || piece_emit(piece, batch);
}

static bool read_rows(void *file, struct piece *piece, void *work) {
    struct split *split = work;
    for (size_t mark = arena_used(piece->arena); read_part(file, piece, split);) {
        if (!parquet_next_part(&split->rows)) return true;
        if (!piece_reclaim(piece, mark)) break;
    }
    return false;
}

const struct file_reader_type parquet_file_reader = {
    .open = open_file, .claim = claim_rows, .read = read_rows, .close = close_file};
