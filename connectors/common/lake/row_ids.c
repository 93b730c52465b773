#include "connectors/common/lake/row_ids.h"

const struct lake_schema *lake_with_row_ids(const struct lake_schema *schema, struct arena *arena) {
    if (!schema->row_id_name || !schema->row_version_name || schema->hidden_count) return schema;
    struct lake_schema *tracked = arena_copy(arena, schema, sizeof *schema);
    const char *names[] = {schema->row_id_name, schema->row_version_name};
    bool *in_files = ARENA_ARRAY(arena, bool, schema->type->field_count + COUNT_OF(names));
    bytes_put(in_files, schema->in_files, schema->type->field_count * sizeof *in_files);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        in_files[tracked->type->field_count] = true;
        tracked->type = type_with_field(arena, tracked->type, (struct field){names[i], type_of(TYPE_BIGINT)});
    }
    tracked->in_files = in_files;
    tracked->hidden_count = COUNT_OF(names);
    return tracked;
}

/* A null in slot i becomes first + i * step. */
static struct column *filled(struct arena *arena, const struct column *stored, int64_t first, int64_t step) {
    struct column *column = column_new(arena, stored->type, stored->size);
    for (uint32_t i = 0; i < stored->size; i++)
        column_set_i64(column, i, stored->valid[i] ? stored->i64[i] : saturating_add(first, i * step));
    return column;
}

void lake_fill_row_ids(const struct lake_schema *schema, const struct lake_file *file, int64_t first_row,
                       struct arena *arena, struct batch *batch) {
    if (!schema->hidden_count) return;
    struct column **id = &batch->columns[schema->type->field_count - schema->hidden_count], **version = id + 1;
    if (*id && file->base_row_id >= 0) *id = filled(arena, *id, saturating_add(file->base_row_id, first_row), 1);
    if (*version && file->row_commit_version >= 0) *version = filled(arena, *version, file->row_commit_version, 0);
}
