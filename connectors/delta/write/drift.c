#include "connectors/delta/write/drift.h"

#include "connectors/common/lake/row_rules.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/features.h"
#include "core/data/inferred_column.h"

static bool takes_name(const char *name, bool is_nested) {
    (void)is_nested;
    return delta_takes_name(name, false);
}

static bool takes_mapped_name(const char *name, bool is_nested) {
    (void)is_nested;
    return delta_takes_name(name, true);
}

struct drift {
    struct target_rules rules;
    const struct lake_schema *table;
    bool has_feed, takes_local_times, can_rescue;
    struct arena *arena;
};

static bool is_reserved(const struct drift *drift, const char *column) {
    int place = type_find_field(drift->table->type, column);
    return place >= 0 ? drift->can_rescue && lake_refuses_values(&drift->table->rules, (size_t)place)
                      : drift->has_feed && delta_feed_reserves(column);
}

static const char *advise(const void *context, struct arena *arena, const struct misfit *misfit) {
    const struct drift *drift = context;
    bool is_nested = misfit->field != misfit->column;
    if (misfit->held) return advise_new_column(arena, misfit);
    if (!drift->rules.takes_name(misfit->field->name, is_nested) ||
        (!is_nested && is_reserved(drift, misfit->field->name)))
        return advise_renaming(arena, misfit);
    if (!drift->takes_local_times && type_contains(misfit->field->type, TYPE_TIMESTAMP_NTZ))
        return DELTA_LOCAL_TIMES_ADVICE;
    return drift->rules.may_add ? advise_renaming(arena, misfit) : "set `merge_schema: true`";
}

/* The null that a rescued value leaves must not choose a partition, pass a constraint or go into a computed column. */
static enum column_need *needs_in(const struct lake_schema *table, const struct merge_shape *shape,
                                  const struct delta_requirements *required, struct arena *arena) {
    enum column_need *needs = merge_needs(arena, shape);
    bool *is_ruled = ARENA_ARRAY(arena, bool, table->type->field_count);
    lake_mark_ruled_columns(table, is_ruled);
    for (size_t i = 0; i < shape->schema->field_count; i++) {
        const char *name = shape->schema->fields[i].name;
        int place = type_find_field(table->type, name);
        const struct lake_supplied *supplied = place < 0 ? NULL : lake_supplied_of(&table->rules, (size_t)place);
        if (place < 0  ? delta_names_have(required->partition_columns, name)
            : supplied ? !supplied->refuses_values
                       : !table->in_files[place] || table->type->fields[place].not_null || is_ruled[place])
            needs[i] = MAX(needs[i], NEED_VALUE);
    }
    return needs;
}

/* Without the fields that would need the feature for local times. NULL when nothing is left. */
static const struct type *without_local_times(const struct drift *drift, const struct type *type) {
    if (!type_is_nested(type)) return type->id == TYPE_TIMESTAMP_NTZ ? NULL : type;
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        struct field field = type->fields[i];
        field.type = without_local_times(drift, field.type);
        if (field.type) ARENA_PUSH(drift->arena, fields, count, field);
    }
    return (type->id == TYPE_STRUCT ? count > 0 : count == type->field_count)
               ? type_nested(drift->arena, type->id, fields, count)
               : NULL;
}

/*
 * Leaves out what only Delta's own rules forbid. What the pipeline file names or needs stays, for the sink to refuse.
 * So does what cannot be rescued, since a stop is easier to put right than rejects of every row.
 */
static const struct type *without_refused(const struct drift *drift, const struct type *stream,
                                          const struct type *held) {
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < held->field_count; i++) {
        struct field field = held->fields[i];
        bool is_refusable = is_reserved(drift, field.name) || (drift->can_rescue && !drift->takes_local_times &&
                                                               type_contains(field.type, TYPE_TIMESTAMP_NTZ));
        if (is_refusable && name_is_inferred(drift->rules.inferred_columns, field.name) &&
            drift->rules.needs[type_find_field(stream, field.name)] == NEED_NOTHING)
            field.type = is_reserved(drift, field.name) ? NULL : without_local_times(drift, field.type);
        if (field.type) ARENA_PUSH(drift->arena, fields, count, field);
    }
    return count ? type_struct(drift->arena, fields, count) : held;
}

/* A column that was inferred from some records is null in those that lack it, and these must be filled as before. */
static struct delta_names optional_columns(const struct lake_schema *table, const struct type *stream,
                                           struct arena *arena) {
    struct delta_names names = {0};
    for (const struct lake_supplied *supplied = table->rules.supplied;
         supplied < table->rules.supplied + table->rules.supplied_count; supplied++) {
        const char *name = table->type->fields[supplied->column].name;
        int place = type_find_field(stream, name);
        const struct inferred_column *inferred = place < 0 ? NULL : stream->fields[place].type->inferred;
        if (inferred && !inferred->is_stated && !supplied->refuses_values) delta_names_add(&names, name, arena);
    }
    return names;
}

const struct fit *delta_resolve_drift(const struct delta_stream *stream, const struct delta_snapshot *snapshot,
                                      struct delta_requirements *required, struct arena *arena) {
    struct delta_definition table;
    struct error ignored; /* delta_define reports it. */
    if (!stream->rescuer || !delta_define_settings(snapshot, required, arena, &table, &ignored)) return NULL;
    bool exists = snapshot && snapshot->version >= 0;
    const struct type *incoming = stream->shape.schema;
    struct drift drift = {{.inferred_columns = stream->rescuer->inferred_columns,
                           .needs = needs_in(table.schema, &stream->shape, required, arena),
                           .may_add = !exists || required->columns.may_add,
                           .is_strict = stream->is_strict,
                           .takes_name = table.schema->mapping ? takes_mapped_name : takes_name},
                          table.schema,
                          delta_property_flag(&table.metadata, DELTA_CHANGE_FEED, false),
                          delta_has_feature(&table.protocol, "timestampNtz"),
                          .arena = arena};
    for (size_t i = 0; i < incoming->field_count; i++) drift.can_rescue |= incoming->fields[i].is_rescued_data;
    struct delta_widening widening = delta_widening_of(&table.protocol, &table.metadata, table.schema,
                                                       required->columns.may_add, required->columns.widens, arena);
    const struct type *stored = exists ? delta_widened(&widening, table.schema->type, incoming, arena) : NULL;
    required->columns.type =
        without_refused(&drift, incoming, merge_target_columns(arena, &drift.rules, &stream->shape, stored));
    required->optional_columns = optional_columns(table.schema, incoming, arena);
    return fit_new(arena,
                   &(struct fit_rules){stream->rescuer, incoming, required->columns.type, drift.rules.needs,
                                       .merges = stream->shape.key_count > 0, .advise = advise, .context = &drift});
}

/* Its names in the source's records, as far as they can be told. */
static void find_source_path(const struct field *field, struct guarded_value *value, struct arena *arena) {
    const struct inferred_column *inferred = field->type->inferred;
    const char *rest = inferred ? inferred->path : "", *last = inferred ? inferred->name : field->name, **names = NULL;
    for (size_t length; strlen(rest) > strlen(last) && rest[length = strcspn(rest, ".")]; rest += length + 1)
        ARENA_PUSH(arena, names, value->path_length, arena_strndup(arena, rest, length));
    ARENA_PUSH(arena, names, value->path_length, last);
    value->path = names;
}

struct edge_guard delta_guard(const struct type *stream, const struct lake_schema *table, struct arena *arena) {
    struct edge_guard guard = {.is_at_sink = true};
    const enum column_need *needs =
        needs_in(table, &(struct merge_shape){stream}, &(struct delta_requirements){0}, arena);
    for (size_t rescued = 0; rescued < stream->field_count; rescued++)
        for (size_t i = 0; stream->fields[rescued].is_rescued_data && i < stream->field_count; i++) {
            if (needs[i] == NEED_NOTHING) continue;
            struct guarded_value value = {expr_of_field(arena, stream, i), USE_READ, .rescued_column = rescued};
            find_source_path(&stream->fields[i], &value, arena);
            ARENA_PUSH(arena, guard.values, guard.count, value);
        }
    return guard;
}
