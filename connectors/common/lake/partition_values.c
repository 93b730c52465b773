#include "connectors/common/lake/partition_values.h"

#include "connectors/common/lake/lengths.h"
#include "connectors/common/lake/partition.h"
#include "core/text/ddl.h"
#include "core/time/time_text.h"
#include "core/values/value_read.h"
#include "core/values/value_text.h"

const char *lake_partition_find(struct string_map values, const char *name) {
    for (size_t i = 0; i < values.count; i++)
        if (name_equal(values.items[i].key, name)) return values.items[i].value;
    return NULL;
}

bool lake_partition_read(const struct lake_schema *schema, size_t index, const struct lake_file *file,
                         const struct time_zone *zone, struct column *column, uint32_t row, struct error *err) {
    const char *text = lake_partition_find(file->partition_values, field_physical_name(&schema->type->fields[index]));
    if (!text || !*text || (column->type->layout != LAYOUT_STR && strcmp(text, NULL_PARTITION) == 0)) return true;
    if (value_read_text(&(struct value_rules){.zone = zone, .like_spark = true}, str_of(text), column, row))
        return true;
    AUTO_ARENA struct arena *arena = arena_new();
    return error_set(err, ERR_FATAL,
                     "the table's log gives %s the value '%s' for the partition column '%s', which is %s", file->path,
                     value_excerpt(arena, str_of(text)), schema->type->fields[index].name,
                     ddl_type_text(arena, column->type));
}

static struct lake_bounds partition_bounds(const struct lake_schema *schema, size_t index, const struct lake_file *file,
                                           const struct time_zone *zone, struct arena *arena) {
    struct column *values = column_new(arena, schema->type->fields[index].type, 2);
    struct error ignored; /* Reading the file reports it. */
    bool is_read = lake_partition_read(schema, index, file, zone, values, 0, &ignored);
    column_copy_value(arena, values, 1, values, 0);
    return (struct lake_bounds){-1, is_read && !values->valid[0], values};
}

struct lake_bounds lake_file_bounds(const struct lake_schema *schema, size_t index, const struct lake_file *file,
                                    const struct time_zone *zone, struct arena *arena) {
    struct lake_bounds bounds = schema->in_files[index] ? schema->format->bounds(schema, index, file, arena)
                                                        : partition_bounds(schema, index, file, zone, arena);
    lake_pad_bounds(schema, index, &bounds, arena);
    return bounds;
}

const char *lake_partition_text(struct arena *arena, const struct column *column, uint32_t row) {
    if (!column->valid[row]) return NULL;
    if (column->type->layout == LAYOUT_STR)
        return column->str[row].length ? arena_strndup(arena, column->str[row].data, column->str[row].length) : NULL;
    char text[VALUE_TEXT_MAX];
    const char *end = column->type->id == TYPE_TIMESTAMP ? timestamp_put_iso(text, column->i64[row], NULL, TIME_MICROS)
                                                         : value_text_put(text, column, row, NULL);
    return arena_strndup(arena, text, (size_t)(end - text));
}
