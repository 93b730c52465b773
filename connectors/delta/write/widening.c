#include "connectors/delta/write/widening.h"

#include "connectors/common/formats/inference/widening.h"
#include "connectors/common/lake/row_rules.h"
#include "connectors/delta/protocol.h"

struct delta_widening delta_widening_of(const struct delta_protocol *protocol, const struct delta_metadata *metadata,
                                        const struct lake_schema *schema, bool may_change, bool replaces,
                                        struct arena *arena) {
    bool *is_pinned = ARENA_ARRAY(arena, bool, schema->type->field_count);
    bool is_enabled =
        may_change && delta_property_flag(metadata, "delta.enableTypeWidening", false) &&
        (delta_has_feature(protocol, "typeWidening") || delta_has_feature(protocol, "typeWidening-preview"));
    if (is_enabled || replaces) lake_mark_ruled_columns(schema, is_pinned);
    for (size_t i = 0; i < schema->rules.supplied_count; i++)
        is_pinned[schema->rules.supplied[i].column] |= schema->rules.supplied[i].kind != LAKE_DEFAULT;
    return (struct delta_widening){replaces, is_enabled, delta_has_feature(protocol, "timestampNtz"), is_pinned};
}

bool delta_widens(const struct delta_widening *widening, size_t column, const struct type *from,
                  const struct type *to) {
    if (!(widening->is_enabled || widening->replaces) || widening->is_pinned[column] || type_is_nested(from) ||
        type_is_nested(to) || type_equal(from, to) || (to->id == TYPE_TIMESTAMP_NTZ && !widening->has_local_times))
        return false;
    AUTO_ARENA struct arena *arena = arena_new();
    return (widening->is_enabled && from->id != TYPE_VOID && delta_type_widens(from, to)) ||
           (widening->replaces && type_widens_to(arena, from, to));
}

static const struct type *widened(const struct delta_widening *widening, const size_t *column, const struct type *table,
                                  const struct type *incoming, struct arena *arena) {
    if (column && (table->id != incoming->id || !type_is_nested(table)))
        return delta_widens(widening, *column, table, incoming) ? incoming : table;
    struct type *result = arena_copy(arena, table, sizeof *table);
    struct field *fields = arena_copy(arena, table->fields, table->field_count * sizeof *fields);
    for (size_t i = 0; i < table->field_count; i++) {
        int place = table->id == TYPE_STRUCT ? type_find_field(incoming, fields[i].name) : (int)i;
        if (place >= 0)
            fields[i].type =
                widened(widening, column ? column : &i, fields[i].type, incoming->fields[place].type, arena);
    }
    result->fields = fields;
    return result;
}

const struct type *delta_widened(const struct delta_widening *widening, const struct type *table,
                                 const struct type *incoming, struct arena *arena) {
    return widening->is_enabled || widening->replaces ? widened(widening, NULL, table, incoming, arena) : table;
}
