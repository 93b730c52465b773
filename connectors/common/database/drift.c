#include "connectors/common/database/drift.h"

#include "connectors/common/database/sql_text.h"
#include "core/data/inferred_column.h"

struct advice_context {
    const struct dialect *dialect;
    const struct table_spec *spec;
    struct table_column *columns;
    size_t count;
};

static const char *advise(const void *context, struct arena *arena, const struct misfit *misfit) {
    const struct advice_context *advice_context = context;
    const struct dialect *dialect = advice_context->dialect;
    if (!misfit->held) {
        if (dialect->takes_name && !dialect->takes_name(misfit->column->name, false))
            return advise_renaming(arena, misfit);
        return arena_printf(arena, "have the table's owner run `%s`",
                            target_add_column_sql(dialect, arena, advice_context->spec, misfit->column));
    }
    if (!dialect->widest_number || !type_is_numeric(misfit->held) || !type_is_numeric(misfit->field->type))
        return advise_new_column(arena, misfit);
    const char *name =
        sql_quote(arena, table_find_column(advice_context->columns, advice_context->count, misfit->column->name)->name);
    const char *type = arena_printf(arena, "%s%s", dialect->widest_number, misfit->field == misfit->column ? "" : "[]");
    /* A floating-point number keeps all its digits only by way of its text. */
    return arena_printf(arena, "have the table's owner run `ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %s::text::%s`",
                        advice_context->spec->name.sql, name, type, name, type);
}

static const struct type *stored_type(const struct dialect *dialect, const struct rescuer *rescuer, struct arena *arena,
                                      const struct table_column *column, const struct field *field) {
    const struct type *given = field->type;
    if (column->refused_types & 1U << given->id)
        return column->stored && column->stored->id != TYPE_STRING ? column->stored : type_of(TYPE_VOID);
    /* To round an average that the pipeline computes is what its user made the column for. */
    bool is_data = given->inferred ? type_is_inferred(given) : name_is_inferred(rescuer->inferred_columns, field->name);
    bool may_round = !is_data && column->stored && !type_is_integer(column->stored) &&
                     (type_is_floating(given) || type_is_datetime(given));
    return !column->stored || may_round ? given : dialect->held_type(arena, column, given);
}

const struct fit *table_resolve_drift(const struct dialect *dialect, const struct rescuer *rescuer, struct arena *arena,
                                      struct table_spec *spec, struct table_column *columns, size_t count) {
    if (!rescuer) return NULL;
    struct merge_shape shape = spec->shape;
    shape.schema = rescuer_annotate(rescuer, arena, shape.schema);
    enum column_need *needs = merge_needs(arena, &shape);
    struct field *stored = NULL;
    size_t stored_count = 0;
    for (size_t i = 0; i < shape.schema->field_count; i++) {
        const struct field *field = &shape.schema->fields[i];
        const struct table_column *column = table_find_column(columns, count, field->name);
        if (!column) continue;
        if (column->required) needs[i] = MAX(needs[i], NEED_VALUE);
        ARENA_PUSH(arena, stored, stored_count,
                   (struct field){field->name, stored_type(dialect, rescuer, arena, column, field)});
    }
    struct target_rules rules = {.inferred_columns = rescuer->inferred_columns,
                                 .needs = needs,
                                 .may_add = !count || spec->adds_columns,
                                 .is_strict = spec->is_strict,
                                 .takes_name = dialect->takes_name,
                                 .nests_as_json = true};
    const struct type *held = merge_target_columns(arena, &rules, &shape, type_struct(arena, stored, stored_count));
    spec->shape = merge_shape_as(arena, &shape, held);
    return fit_new(arena, &(struct fit_rules){rescuer, shape.schema, held, needs, .merges = shape.key_count > 0,
                                              .floats_are_digits = dialect->floats_are_digits, .advise = advise,
                                              .context = &(struct advice_context){dialect, spec, columns, count}});
}

bool target_resolve_drift(struct database *db, const struct rescuer *rescuer, struct arena *arena,
                          struct table_spec *spec, const struct fit **fit, struct error *err) {
    const struct dialect *dialect = db->dialect;
    struct table_column *columns;
    size_t count;
    *fit = NULL;
    if (!rescuer) return true;
    if (!dialect->describe_table(db, arena, spec->name, &columns, &count, err)) return false;
    if (count && spec->adds_columns && dialect->may_alter_sql &&
        table_lacks_a_column(spec->shape.schema, columns, count)) {
        struct cells cells = {.arena = arena};
        if (!dialect->execute(db, dialect->may_alter_sql, (const char *[]){spec->name.sql, NULL}, &cells, err))
            return false;
        spec->adds_columns = cells.count > 0;
    }
    *fit = table_resolve_drift(dialect, rescuer, arena, spec, columns, count);
    return true;
}

const struct fit *statements_resolve_drift(const struct dialect *dialect, const struct rescuer *rescuer,
                                           struct arena *arena, const struct type **schema) {
    if (!rescuer || !dialect->takes_name) return NULL;
    const struct type *given = rescuer_annotate(rescuer, arena, *schema);
    struct field *fields = NULL;
    size_t count = 0;
    for (const struct field *field = given->fields; field < given->fields + given->field_count; field++)
        if (dialect->takes_name(field->name, false) || !name_is_inferred(rescuer->inferred_columns, field->name))
            ARENA_PUSH(arena, fields, count, *field);
    if (count) *schema = type_struct(arena, fields, count);
    return fit_new(arena, &(struct fit_rules){rescuer, given, *schema});
}
