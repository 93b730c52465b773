#include "connectors/delta/write/target.h"

#include "connectors/common/lake/columns.h"
#include "connectors/common/lake/conform.h"
#include "connectors/common/lake/merge_fit.h"
#include "connectors/delta/write/properties.h"
#include "engine/op.h"

/* A column may be the table's alone, as a generated one is, or the stream's alone while it has no type yet. */
static const struct type *known_columns(const struct delta_rows *rows, const struct type *table, struct arena *arena) {
    const struct type *stream = rows->stream.shape.schema, *known = table;
    for (size_t i = 0; i < stream->field_count; i++)
        if (type_find_field(table, stream->fields[i].name) < 0)
            known = type_with_field(arena, known, stream->fields[i]);
    return known;
}

static bool check_clustering_names(const struct delta_rows *rows, const struct type *table, struct arena *arena,
                                   struct error *err) {
    const char *names = rows->required.cluster_by;
    if (!names || lake_columns_parse(known_columns(rows, table, arena), names, arena, &(struct lake_columns){0}, err))
        return true;
    err->kind = ERR_FATAL;
    err->pos = (struct pos){0};
    return error_prefix(err, "`cluster_by`");
}

/* A column that has had only nulls is left out of a new table. */
static bool check_ruled_columns(const struct delta_rows *rows, const struct lake_schema *table, struct arena *arena,
                                struct error *err) {
    struct lake_schema known = *table;
    known.type = known_columns(rows, table->type, arena);
    bool *is_ruled = ARENA_ARRAY(arena, bool, known.type->field_count);
    lake_mark_ruled_columns(&known, is_ruled);
    for (size_t i = table->type->field_count; i < known.type->field_count; i++)
        if (is_ruled[i] && type_is_unknown(known.type->fields[i].type))
            return error_set(err, ERR_FATAL,
                             "a constraint reads column '%s', which has had no value yet; give it a type in the "
                             "source's `schema_hints`",
                             known.type->fields[i].name);
    return true;
}

bool delta_target_fit(struct delta_target *target, const struct delta_rows *rows, const struct delta_snapshot *snapshot,
                      struct error *err) {
    struct arena *arena = target->arena;
    struct delta_requirements required = rows->required;
    target->fit = delta_resolve_drift(&rows->stream, snapshot, &required, arena);
    target->optional_columns = required.optional_columns;
    if (rows->merge) target->merge = merge_as(arena, rows->merge, required.columns.type);
    if (!delta_define(snapshot, &required, arena, &target->definition, err)) return false;
    const struct lake_schema *schema = target->definition.schema;
    if (!check_clustering_names(rows, schema->type, arena, err) ||
        (rows->merge && !merge_check_columns(&target->merge->shape, schema, err)))
        return false;
    if (snapshot->version < 0 &&
        !delta_check_properties(&target->definition.metadata, known_columns(rows, schema->type, arena), err))
        return false;
    if (snapshot->version < 0 && !check_ruled_columns(rows, schema, arena, err)) return false;
    if (!rows->merge) target->guard = delta_guard(rows->stream.shape.schema, schema, arena);
    target->rules = row_rules_bind(schema, delta_given_columns(&required, schema->type, required.columns.type, arena),
                                   rows->zone, arena, err);
    target->layout = target->rules ? lake_layout_new(schema, false, arena, err) : NULL;
    return target->layout != NULL;
}

struct batch *delta_target_admit_rows(const struct delta_target *target, enum row_kind kind, struct piece *piece,
                                      const struct batch *batch, _Atomic int64_t *next_identity) {
    const struct batch *fitted = fit_or_reject(target->fit, piece, guard_filter(&target->guard, piece, batch));
    struct batch *rows = lake_conform(piece->arena, fitted, target->layout->type);
    struct eval eval = op_eval(piece, rows);
    row_rules_apply(target->rules, kind, &eval, rows, next_identity);
    if (eval.failures)
        FOR_EACH_ROW (row, fitted->selection)
            if (eval.failures[row]) piece_reject_row(piece, batch, row, REJECT_SINK, eval.failures[row]);
    return rows;
}

struct batch *delta_target_admit_changes(const struct delta_target *target, const struct merge *merge,
                                         struct piece *piece, const struct batch *batch) {
    struct batch *changes = merge_changes_of(merge, piece, batch);
    if (target->fit) {
        const char **faults;
        changes = merge_fit_rows(target->fit, piece->arena, changes, target->merge->spooled, &faults);
        fit_reject(piece, batch, faults);
    }
    merge_admit(&target->merge->shape, target->layout->schema, target->rules, piece, batch, changes);
    return changes;
}
