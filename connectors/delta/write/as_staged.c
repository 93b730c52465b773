#include "connectors/delta/write/as_staged.h"

static int find_stored(const struct type *type, const struct field *field, size_t hint) {
    for (size_t n = 0; n < type->field_count; n++) {
        size_t i = (hint + n) % type->field_count;
        if (name_equal(field_physical_name(&type->fields[i]), field_physical_name(field))) return (int)i;
    }
    return -1;
}

static const struct type *named_as(const struct type *table, const struct type *staged, struct arena *arena) {
    if (table->id != staged->id || !type_is_nested(table)) return table;
    struct type *result = arena_copy(arena, table, sizeof *table);
    struct field *fields = arena_copy(arena, table->fields, table->field_count * sizeof *fields);
    for (size_t i = 0; i < table->field_count; i++) {
        int place = table->id == TYPE_STRUCT ? find_stored(staged, &fields[i], i) : (int)i;
        int namesake = place < 0 ? type_find_field(staged, fields[i].name) : -1;
        /* A new field has taken the name of one that is still there under another. */
        if (namesake >= 0 && find_stored(table, &staged->fields[namesake], 0) >= 0)
            fields[i].name = field_physical_name(&fields[i]);
        if (place < 0) continue;
        fields[i].name = staged->fields[place].name;
        fields[i].type = named_as(fields[i].type, staged->fields[place].type, arena);
    }
    result->fields = fields;
    return result;
}

const struct lake_schema *delta_named_as_staged(const struct lake_schema *table, const struct type *staged,
                                                struct arena *arena) {
    if (table->mapping == MAPPING_NONE) return table;
    struct lake_schema *view = arena_copy(arena, table, sizeof *table);
    view->type = named_as(table->type, staged, arena);
    return view;
}

/* A field that the table has dropped does no harm in a file. */
static bool stored_alike(const struct type *table, const struct type *staged, bool by_id) {
    if (table->id != staged->id || !type_is_nested(table)) return type_equal(table, staged);
    for (size_t i = 0; i < staged->field_count; i++) {
        const struct field *field = &staged->fields[i];
        bool in_place =
            table->id != TYPE_STRUCT || (i < table->field_count && name_equal(table->fields[i].name, field->name));
        int place = in_place ? (int)i : type_find_field(table, field->name);
        if (place < 0) continue;
        const struct field *stored = &table->fields[place];
        if (!name_equal(field_physical_name(stored), field_physical_name(field)) ||
            (by_id && stored->id != field->id) || !stored_alike(stored->type, field->type, by_id))
            return false;
    }
    return true;
}

bool delta_takes_as_staged(const struct lake_schema *table, const struct lake_schema *staged) {
    if (table->rules.digest != staged->rules.digest || table->partition_count != staged->partition_count) return false;
    for (size_t i = 0; i < table->partition_count; i++)
        if (!name_equal(table->type->fields[table->partition_columns[i]].name,
                        staged->type->fields[staged->partition_columns[i]].name))
            return false;
    return stored_alike(table->type, staged->type,
                        table->mapping == MAPPING_BY_ID || (table->mapping && staged->mapping));
}
