#include "connectors/common/formats/debezium/typed_rows.h"

#include "connectors/common/formats/debezium/connect_values.h"
#include "connectors/common/formats/inference/conversion.h"
#include "connectors/common/formats/inference/drift.h"
#include "core/data/unavailable.h"

const char *typed_rows_problem(const struct decoder *decoder, struct arena *arena, const struct connect_type *row) {
    const char *problem = writer_schema_mismatch(decoder, arena, row->wire->fields, row->wire->field_count);
    if (problem) return arena_printf(arena, "the changed row does not suit the source: %s", problem);
    for (size_t i = 0; i < row->wire->field_count && !problem; i++)
        problem = envelope_name_clash(decoder, arena, row->wire->fields[i].name);
    return problem;
}

bool typed_rows_change_schema(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                              const struct connect_type *row) {
    return drift_may_change_schema(decoder->drift) &&
           writer_changes_schema(decoder, origin, connect_type_stated(arena, row), arena);
}

/* A placeholder that changed with its type would be taken for a value. */
static void keep_placeholders(struct arena *arena, const char *name, const struct column *wire, struct column *column,
                              const char **failures) {
    for (uint32_t slot = 0; slot < wire->size; slot++) {
        if (!column->valid[slot] || !value_is_unavailable(wire, slot) || value_is_unavailable(column, slot)) continue;
        if (column->type->id == TYPE_STRING)
            column_set_str(column, slot, STR(UNAVAILABLE_VALUE));
        else if (!failures[slot])
            failures[slot] = arena_printf(arena, PLACEHOLDER_PROBLEM, name);
    }
}

struct batch *typed_rows_convert(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                                 const struct connect_type *row, const struct column *wire, const char **failures) {
    struct column values = connect_values(arena, row, wire, decoder->schema);
    struct batch *batch =
        conversion_apply(conversion_new(decoder, arena, values.type), arena, origin, &values, &failures);
    for (size_t i = 0; i < wire->type->field_count; i++) {
        struct field field = wire->type->fields[i];
        int place = type_can_be_unavailable(field.type) ? type_find_field(decoder->schema, field.name) : -1;
        if (place >= 0 && batch->columns[place] && !type_equal(field.type, batch->columns[place]->type))
            keep_placeholders(arena, field.name, &wire->children[i], batch->columns[place], failures);
    }
    return batch;
}
