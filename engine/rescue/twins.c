#include "engine/rescue/twins.h"

#include "core/data/inferred_column.h"

/* Whether the data brought the clash. A pipeline file that names one column twice is an error instead. */
static bool is_drifted_twin(const struct type *schema, const struct field *field) {
    const struct inferred_column *column = field->type->inferred;
    if (!column || strcmp(column->path, field->name) != 0) return false;
    bool has_twin = false;
    for (const struct field *other = schema->fields; other < schema->fields + schema->field_count; other++) {
        if (other == field || !name_equal(other->name, field->name)) continue;
        if (other->type->inferred == column) return false;
        has_twin = true;
    }
    return has_twin;
}

static const char *advise(const void *context, struct arena *arena, const struct misfit *misfit) {
    (void)context;
    return arena_printf(arena,
                        "give the data's '%s' a name that no other column has, with a `rename` step before the others",
                        misfit->path);
}

struct twins *twins_bind(struct connector_binding *binding) {
    struct arena *arena = binding->arena;
    const struct type *given = binding->schema;
    bool *is_left_out = ARENA_ARRAY(arena, bool, given->field_count);
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < given->field_count; i++) {
        is_left_out[i] = binding->schema_is_inferred && is_drifted_twin(given, &given->fields[i]);
        if (!is_left_out[i]) ARENA_PUSH(arena, fields, count, given->fields[i]);
    }
    if (!count || count == given->field_count) return NULL;
    struct twins twins = {given, is_left_out, rescuer_bind(binding)};
    binding->schema = type_struct(arena, fields, count);
    twins.fit = fit_new(arena, &(struct fit_rules){twins.rescuer, given, binding->schema, .is_left_out = is_left_out,
                                                   .advise = advise});
    return arena_copy(arena, &twins, sizeof twins);
}

const bool *twins_spread(const struct twins *twins, struct arena *arena, const bool *flags) {
    bool *spread = ARENA_ARRAY(arena, bool, twins->given->field_count);
    for (size_t i = 0; flags && i < twins->given->field_count; i++) spread[i] = !twins->is_left_out[i] && *flags++;
    return spread;
}
