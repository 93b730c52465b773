#include "connectors/common/lake/data_file.h"

#include "connectors/common/lake/deleted_rows.h"
#include "connectors/common/lake/lengths.h"
#include "connectors/common/lake/partition_values.h"
#include "connectors/common/lake/row_ids.h"
#include "connectors/common/lake/stored_parquet.h"

struct lake_data {
    struct arena *arena;
    struct lake_reading reading;
    const struct lake_file *file;
    struct stored_parquet parquet;
    struct column **constants; /* For each partition column that is needed, its value in slot 0; else NULL. */
    const struct deleted_rows *deleted, *only;
    enum lake_images images;
    int change_type; /* The column that tells the images apart, unless all are given. */
};

struct lake_data *lake_data_fetch(const struct lake_reading *reading, const struct lake_file *file, struct error *err) {
    struct arena *arena = arena_new();
    struct lake_data *data = ARENA_NEW(arena, struct lake_data);
    *data = (struct lake_data){arena, *reading, lake_file_copy_bare(arena, file)};
    if (stored_parquet_fetch(&data->parquet, reading->storage, lake_path_decode(arena, file->path), file->size, err))
        return data;
    lake_data_close(data);
    return NULL;
}

/* The type with the names that data files have. parquet_name_by_id names a field by the digits of its id. */
static const struct type *stored_type(struct arena *arena, const struct type *type, enum column_mapping mapping) {
    if (mapping == MAPPING_NONE || !type_is_nested(type)) return type;
    struct type *stored = arena_copy(arena, type, sizeof *type);
    struct field *fields = arena_copy(arena, type->fields, type->field_count * sizeof *fields);
    for (struct field *field = fields; field < fields + type->field_count; field++) {
        bool by_id = mapping == MAPPING_BY_ID && field->physical_name; /* `_change_type` is not mapped. */
        field->name = by_id ? arena_printf(arena, "%d", (int)field->id) : field_physical_name(field);
        field->type = stored_type(arena, field->type, mapping);
    }
    stored->fields = fields;
    return stored;
}

static bool select_columns(struct lake_data *data, struct error *err) {
    const struct lake_reading *reading = &data->reading;
    const struct lake_schema *schema = reading->schema;
    size_t count = schema->type->field_count;
    bool *from_file = ARENA_ARRAY(data->arena, bool, count);
    data->constants = ARENA_ARRAY(data->arena, struct column *, count);
    for (size_t i = 0; i < count; i++) {
        bool tells_images = data->images && (int)i == data->change_type;
        if (reading->needed && !reading->needed[i] && !tells_images) continue;
        from_file[i] = schema->in_files[i];
        if (from_file[i]) continue;
        data->constants[i] = column_new(data->arena, schema->type->fields[i].type, 1);
        if (!lake_partition_read(schema, i, data->file, reading->zone, data->constants[i], 0, err)) return false;
    }
    if (schema->mapping == MAPPING_BY_ID && !parquet_name_by_id(data->parquet.reader))
        return error_set(err, ERR_DATA, "it has no field ids, which the table's columnMapping needs");
    return parquet_select(data->parquet.reader, stored_type(data->arena, schema->type, schema->mapping), from_file,
                          err);
}

static bool load_vector(struct lake_data *data, const struct deletion_vector *vector, const struct deleted_rows **rows,
                        struct error *err) {
    if (!vector || !vector->storage_type) return true;
    *rows = data->reading.schema->format->load_vector(data->reading.storage, vector, data->arena, err);
    return *rows || stored_parquet_blame(&data->parquet, err);
}

bool lake_data_start(struct lake_data *data, enum lake_images images, const struct deletion_vector *only,
                     struct error *err) {
    data->images = images;
    if (images) data->change_type = type_find_field(data->reading.schema->type, LAKE_CHANGE_TYPE);
    data->parquet.zone = data->reading.zone;
    if (!stored_parquet_start(&data->parquet, err)) return false;
    if (!select_columns(data, err)) return stored_parquet_blame(&data->parquet, err);
    return load_vector(data, &data->file->vector, &data->deleted, err) && load_vector(data, only, &data->only, err);
}

const struct parquet_reader *lake_data_start_thinning(struct lake_data *data, struct error *err) {
    data->parquet.keeps_statistics = true;
    return lake_data_start(data, LAKE_ALL_IMAGES, NULL, err) ? data->parquet.reader : NULL;
}

bool lake_data_start_search(struct lake_data *data, struct number_range range, struct row_span *span,
                            struct error *err) {
    data->parquet.keeps_statistics = true;
    return lake_data_start(data, LAKE_ALL_IMAGES, NULL, err) &&
           (parquet_span_of(data->parquet.reader, range.column, range.least, range.greatest, span, err) ||
            stored_parquet_blame(&data->parquet, err));
}

void lake_data_close(struct lake_data *data) {
    if (!data) return;
    stored_parquet_close(&data->parquet);
    arena_free(data->arena);
}

bool lake_data_claim(struct lake_data *data, struct parquet_row_range *stretch) {
    return parquet_claim(data->parquet.reader, stretch);
}

bool lake_data_skip_to(struct lake_data *data, int64_t row, struct error *err) {
    return parquet_skip_to(data->parquet.reader, row, err) || stored_parquet_blame(&data->parquet, err);
}

int64_t lake_data_row_count(const struct lake_data *data) { return parquet_row_count(data->parquet.reader); }

static void rename_fields(struct column *column, const struct type *type) {
    column->type = type;
    for (size_t i = 0; i < type->field_count; i++) rename_fields(&column->children[i], type->fields[i].type);
}

static void fill_columns(const struct lake_data *data, struct arena *arena, struct batch *batch) {
    batch->schema = data->reading.schema->type;
    const uint32_t *zeros = NULL;
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        const struct type *type = batch->schema->fields[i].type;
        if (batch->columns[i]) rename_fields(batch->columns[i], type);
        if (!data->constants[i]) continue;
        struct column *value = column_new(arena, type, 1);
        column_keep_value(arena, value, 0, data->constants[i], 0);
        if (!zeros) zeros = ARENA_ARRAY(arena, uint32_t, batch->size);
        batch->columns[i] = column_gather(arena, value, zeros, batch->size);
    }
}

static const uint8_t *flags_of(const struct deleted_rows *rows, const struct parquet_row_range *stretch,
                               struct arena *arena) {
    uint8_t *flags = ARENA_ARRAY(arena, uint8_t, stretch->rows);
    if (rows) deleted_rows_flag(rows, stretch->first_row, stretch->rows, flags);
    return flags;
}

static enum lake_images image_of(const struct lake_data *data, const struct parquet_rows *rows, uint32_t row) {
    const struct column *types = rows->batch->columns[data->change_type];
    if ((rows->failures && rows->failures[row]) || !types->valid[row]) return LAKE_NEW_IMAGES;
    bool is_old = str_equal(types->str[row], STR("delete")) || str_equal(types->str[row], STR("update_preimage"));
    return is_old ? LAKE_OLD_IMAGES : LAKE_NEW_IMAGES;
}

static void drop_deleted(const struct lake_data *data, const struct parquet_row_range *stretch, struct arena *arena,
                         struct parquet_rows *rows) {
    const uint8_t *deleted = flags_of(data->deleted, stretch, arena), *only = flags_of(data->only, stretch, arena);
    uint32_t *kept = ARENA_ARRAY(arena, uint32_t, stretch->rows), count = 0;
    bool failed = false;
    for (uint32_t row = 0; row < stretch->rows; row++) {
        bool counts =
            !deleted[row] && (!data->only || only[row]) && (!data->images || image_of(data, rows, row) == data->images);
        if (rows->failures && !counts) rows->failures[row] = NULL;
        if (rows->failures && rows->failures[row])
            failed = true;
        else if (counts)
            kept[count++] = row;
    }
    rows->batch->selection = (struct selection){kept, count};
    if (!failed) rows->failures = NULL;
}

bool lake_data_decode_part(struct lake_data *data, struct parquet_row_range *stretch, struct arena *arena,
                           struct piece *piece, struct parquet_rows *rows, struct error *err) {
    if (!parquet_decode_part(data->parquet.reader, stretch, arena, piece, rows, err))
        return stored_parquet_blame(&data->parquet, err);
    if (!rows->batch) return true;
    struct origin *origin = arena_copy(arena, rows->batch->origin, sizeof *origin);
    origin->file = arena_strdup(arena, origin->file);
    rows->batch->origin = origin;
    fill_columns(data, arena, rows->batch);
    lake_spell_all_chars(data->reading.schema, rows->batch, CHAR_PADDED, arena);
    lake_fill_row_ids(data->reading.schema, data->file, stretch->first_row, arena, rows->batch);
    if (data->deleted || data->only || data->images) drop_deleted(data, stretch, arena, rows);
    return true;
}
