#include "connectors/delta/write/checkpoint_stats.h"

#include "connectors/common/lake/partition_values.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/stats.h"
#include "connectors/delta/stats_parsed.h"

#define PARTITIONS_PARSED "partitionValues_parsed"

struct stats_forms stats_forms_of(const struct delta_metadata *metadata) {
    bool as_json = delta_property_flag(metadata, "delta.checkpoint.writeStatsAsJson", true);
    /* The protocol's default for the struct is false and Spark's is true, so tables turn only the text off. */
    return (struct stats_forms){as_json,
                                delta_property_flag(metadata, "delta.checkpoint.writeStatsAsStruct", !as_json)};
}

static bool has_bounds(const struct type *type) {
    return type->id == TYPE_BOOLEAN || type->id == TYPE_STRING || type_is_numeric(type) || type_is_datetime(type);
}

/*
 * The type of `nullCount`, or of `minValues` and `maxValues`; NULL when it would have no field. It has every column,
 * since older files may have been written under other settings of which columns get statistics.
 */
static const struct type *section_type(const struct type *type, const bool *wanted, bool counts, struct arena *arena) {
    if (type->id != TYPE_STRUCT) return counts ? type_of(TYPE_BIGINT) : has_bounds(type) ? type : NULL;
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        const struct type *inner =
            !wanted || wanted[i] ? section_type(type->fields[i].type, NULL, counts, arena) : NULL;
        if (inner) ARENA_PUSH(arena, fields, count, (struct field){field_physical_name(&type->fields[i]), inner});
    }
    return count ? type_struct(arena, fields, count) : NULL;
}

static const struct type *stats_type(const struct lake_schema *schema, struct arena *arena) {
    const struct type *bounds = section_type(schema->type, schema->in_files, false, arena);
    const struct type *nulls = section_type(schema->type, schema->in_files, true, arena);
    struct field fields[] = {{"numRecords", type_of(TYPE_BIGINT)},
                             {"minValues", bounds},
                             {"maxValues", bounds},
                             {"nullCount", nulls},
                             {"tightBounds", type_of(TYPE_BOOLEAN)}};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].type) fields[count++] = fields[i];
    return type_struct(arena, fields, count);
}

static const struct type *partitions_type(const struct lake_schema *schema, struct arena *arena) {
    struct field *fields = ARENA_ARRAY(arena, struct field, schema->partition_count);
    for (size_t i = 0; i < schema->partition_count; i++) {
        const struct field *column = &schema->type->fields[schema->partition_columns[i]];
        fields[i] = (struct field){field_physical_name(column), column->type};
    }
    return type_struct(arena, fields, schema->partition_count);
}

const struct type *delta_checkpoint_add_type(const struct type *plain, struct stats_forms forms,
                                             const struct delta_snapshot *snapshot, struct arena *arena) {
    /* Spark does not look at `stats_parsed` where there is a column `stats`, even one of nulls. */
    bool has_text = forms.as_json || (!forms.as_struct && delta_has_feature(snapshot->protocol, "deletionVectors"));
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < plain->field_count; i++)
        if (has_text || strcmp(plain->fields[i].name, "stats") != 0) ARENA_PUSH(arena, fields, count, plain->fields[i]);
    if (forms.as_struct && snapshot->schema->partition_count)
        ARENA_PUSH(arena, fields, count, (struct field){PARTITIONS_PARSED, partitions_type(snapshot->schema, arena)});
    if (forms.as_struct)
        ARENA_PUSH(arena, fields, count, (struct field){DELTA_STATS_PARSED, stats_type(snapshot->schema, arena)});
    return type_struct(arena, fields, count);
}

/* A file that is gone or damaged leaves `*rows` alone: that is for its readers to report. */
static bool count_rows(const struct lake_file *file, struct storage *storage, struct arena *arena, int64_t *rows,
                       struct error *err) {
    CLEANUP(stored_parquet_close) struct stored_parquet parquet;
    if (!stored_parquet_fetch(&parquet, storage, lake_path_decode(arena, file->path), file->size, err) ||
        !stored_parquet_start(&parquet, err))
        return err->kind == ERR_DATA;
    *rows = parquet_row_count(parquet.reader);
    return true;
}

bool delta_checkpoint_choose_stats(struct lake_file *file, struct stats_forms forms, struct storage *storage,
                                   struct arena *arena, struct error *err) {
    int64_t rows = file->vector.storage_type ? delta_stats_rows(file) : 0;
    if (!forms.as_json && !forms.as_struct) file->stats = NULL;
    if (!file->vector.storage_type || (file->stats && rows >= 0)) return true;
    if (rows < 0 && !count_rows(file, storage, arena, &rows, err)) return false;
    if (rows >= 0) file->stats = arena_printf(arena, "{\"numRecords\":%" PRId64 ",\"tightBounds\":false}", rows);
    return true;
}

void delta_checkpoint_parse_file(const struct lake_file *file, const struct lake_schema *schema,
                                 const struct time_zone *zone, struct arena *arena, struct column *add, uint32_t row) {
    delta_stats_read(file, arena, &add->children[type_find_field(add->type, DELTA_STATS_PARSED)], row);
    if (!schema->partition_count) return;
    struct column *values = &add->children[type_find_field(add->type, PARTITIONS_PARSED)];
    const struct lake_file *kept = lake_file_copy_bare(arena, file); /* Strings are views of it. */
    struct error ignored;                                            /* Reading the file reports it. */
    values->valid[row] = 1;
    for (size_t i = 0; i < schema->partition_count; i++)
        lake_partition_read(schema, schema->partition_columns[i], kept, zone, &values->children[i], row, &ignored);
}
