#include "connectors/common/formats/format_drift.h"

#include "connectors/common/formats/avro/schema.h"

static bool avro_takes_name(const char *name, bool is_nested) {
    (void)is_nested;
    return avro_name_is_valid(name);
}

struct holding format_holding(const struct rescuer *rescuer, enum format_id format) {
    return (struct holding){rescuer->inferred_columns, .may_add = true,
                            .takes_name = format == FORMAT_AVRO ? avro_takes_name : NULL};
}

/* Text is one column, so those that the data adds after it are left out. With rescued data it never was one. */
static const struct type *text_columns(const struct rescuer *rescuer, struct arena *arena, const struct type *given,
                                       const enum column_need *needs) {
    struct field *fields = NULL;
    size_t count = 0;
    bool has_text = false;
    for (size_t i = 0; i < given->field_count; i++) {
        const struct field *field = &given->fields[i];
        if (field->is_rescued_data) return given;
        if (has_text && needs[i] == NEED_NOTHING && name_is_learned(rescuer->inferred_columns, field->name)) continue;
        has_text |= needs[i] == NEED_NOTHING;
        ARENA_PUSH(arena, fields, count, *field);
    }
    return type_struct(arena, fields, count);
}

static const char *advise_other_format(const void *context, struct arena *arena, const struct misfit *misfit) {
    (void)context;
    (void)arena;
    (void)misfit;
    return "use format json or csv, since text is one column";
}

const struct fit *format_follow_drift(const struct rescuer *rescuer, enum format_id format, const bool *is_partition,
                                      struct connector_binding *binding) {
    /* These take any name, and state no type. CSV has a nested value as its JSON. */
    if (!rescuer || format == FORMAT_JSON || format == FORMAT_CSV) return NULL;
    struct arena *arena = binding->arena;
    const struct type *given = binding->schema;
    struct holding holding = format_holding(rescuer, format);
    holding.needs = needs_of(arena, is_partition, given->field_count);
    binding->schema = format == FORMAT_TEXT ? text_columns(rescuer, arena, given, holding.needs)
                                            : target_columns(arena, &holding, given, NULL);
    return fit_new(arena, &(struct fit_rules){rescuer, given, binding->schema, holding.needs,
                                              .advise = format == FORMAT_TEXT ? advise_other_format : NULL});
}
