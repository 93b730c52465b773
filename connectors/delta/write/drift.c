#include "connectors/delta/write/drift.h"

#include "connectors/common/formats/inference/widening.h"
#include "connectors/delta/protocol.h"

static bool takes_name(const char *name, bool is_nested) {
    (void)is_nested;
    return delta_takes_name(name);
}

static bool takes_name_beside_feed(const char *name, bool is_nested) {
    return delta_takes_name(name) && (is_nested || !delta_feed_reserves(name));
}

static const char *advise(const void *context, struct arena *arena, const struct misfit *misfit) {
    const struct target_rules *rules = context;
    if (misfit->held) return advise_new_column(arena, misfit);
    return rules->may_add || !rules->takes_name(misfit->field->name, misfit->field != misfit->column)
               ? advise_renaming(arena, misfit)
               : "set `merge_schema: true`";
}

static enum column_need *needs_in(const struct lake_schema *table, const struct merge_shape *shape,
                                  const struct delta_requirements *required, struct arena *arena) {
    enum column_need *needs = merge_needs(arena, shape);
    for (size_t i = 0; i < shape->schema->field_count; i++) {
        const char *name = shape->schema->fields[i].name;
        int place = table ? type_find_field(table->type, name) : -1;
        if (place < 0 ? delta_names_have(required->partition_columns, name)
                      : !table->in_files[place] || table->type->fields[place].not_null)
            needs[i] = MAX(needs[i], NEED_VALUE);
    }
    return needs;
}

/* The table's columns once rows of `incoming` have replaced its own. */
static const struct type *widened(struct arena *arena, const struct type *table, const struct type *incoming) {
    if (table->id != incoming->id || !type_is_nested(table))
        return type_widens_to(arena, table, incoming) ? incoming : table;
    struct type *result = arena_copy(arena, table, sizeof *table);
    struct field *fields = arena_copy(arena, table->fields, table->field_count * sizeof *fields);
    for (size_t i = 0; i < table->field_count; i++) {
        int place = table->id == TYPE_STRUCT ? type_find_field(incoming, fields[i].name) : (int)i;
        if (place >= 0) fields[i].type = widened(arena, fields[i].type, incoming->fields[place].type);
    }
    result->fields = fields;
    return result;
}

const struct fit *delta_resolve_drift(const struct delta_stream *stream, const struct delta_snapshot *snapshot,
                                      struct delta_requirements *required, struct arena *arena) {
    if (!stream->rescuer) return NULL;
    /* The types must outlive the snapshot's. delta_define reports a schema that cannot be read. */
    struct error ignored;
    const struct lake_schema *table = snapshot && snapshot->version >= 0
                                          ? delta_schema_parse(snapshot->protocol, snapshot->metadata, arena, &ignored)
                                          : NULL;
    bool has_feed =
        required->change_feed || (table && delta_property_flag(snapshot->metadata, DELTA_CHANGE_FEED, false));
    struct target_rules rules = {.inferred_columns = stream->rescuer->inferred_columns,
                                 .needs = needs_in(table, &stream->shape, required, arena),
                                 .may_add = !table || required->columns.may_add,
                                 .is_strict = stream->is_strict,
                                 .takes_name = has_feed ? takes_name_beside_feed : takes_name};
    const struct type *stored = table ? table->type : NULL;
    if (stored && required->columns.widens) stored = widened(arena, stored, stream->shape.schema);
    required->columns.type = merge_target_columns(arena, &rules, &stream->shape, stored);
    return fit_new(arena,
                   &(struct fit_rules){stream->rescuer, stream->shape.schema, required->columns.type, rules.needs,
                                       .merges = stream->shape.key_count > 0, .advise = advise, .context = &rules});
}
