#include "connectors/common/merge/fitting.h"

enum column_need *merge_needs(struct arena *arena, const struct merge_shape *shape) {
    enum column_need *needs = ARENA_ARRAY(arena, enum column_need, shape->schema->field_count);
    for (size_t i = 0; i < shape->key_count + shape->sequence_count; i++)
        needs[merge_compared_column(shape, i)] = NEED_KEY;
    return needs;
}

const struct type *merge_target_columns(struct arena *arena, const struct target_rules *rules,
                                        const struct merge_shape *shape, const struct type *table) {
    const struct type *held = target_columns(arena, rules, shape->schema, table);
    struct field *fields = arena_copy(arena, held->fields, held->field_count * sizeof *fields);
    for (size_t i = 0; i < shape->sequence_count; i++) {
        const struct field *incoming = &shape->schema->fields[shape->sequence[i]];
        struct field *field = &fields[type_find_field(held, incoming->name)];
        /* As text, 9 would come after 10. */
        if (field->type->id == TYPE_STRING && type_is_numeric(incoming->type)) field->type = incoming->type;
    }
    return type_struct(arena, fields, held->field_count);
}

bool merge_awaits_type(const struct merge_shape *shape) {
    for (size_t i = 0; i < shape->key_count + shape->sequence_count; i++)
        if (shape->schema->fields[merge_compared_column(shape, i)].type->id == TYPE_VOID) return true;
    return false;
}

static const size_t *places_in(struct arena *arena, const struct type *held, const struct merge_shape *shape,
                               const size_t *columns, size_t count) {
    size_t *places = ARENA_ARRAY(arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        places[i] = (size_t)type_find_field(held, shape->schema->fields[columns[i]].name);
    return places;
}

struct merge_shape merge_shape_as(struct arena *arena, const struct merge_shape *shape, const struct type *held) {
    return (struct merge_shape){held, shape->key_count, shape->sequence_count,
                                places_in(arena, held, shape, shape->key, shape->key_count),
                                places_in(arena, held, shape, shape->sequence, shape->sequence_count)};
}

const struct type *merge_spooled_as(struct arena *arena, const struct merge_shape *shape, const struct type *spooled,
                                    const struct type *held) {
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < held->field_count; i++) ARENA_PUSH(arena, fields, count, held->fields[i]);
    for (size_t i = shape->schema->field_count; i < spooled->field_count; i++)
        ARENA_PUSH(arena, fields, count, spooled->fields[i]);
    return type_struct(arena, fields, count);
}

const struct merge *merge_as(struct arena *arena, const struct merge *merge, const struct type *held) {
    struct merge *fitted = arena_copy(arena, merge, sizeof *merge);
    fitted->shape = merge_shape_as(arena, &merge->shape, held);
    fitted->spooled = merge_spooled_as(arena, &merge->shape, merge->spooled, held);
    return fitted;
}

struct batch *merge_fit_rows(const struct fit *fit, struct arena *arena, const struct batch *changes,
                             const struct type *spooled, const char ***faults) {
    size_t incoming_count = changes->schema->field_count;
    const struct batch *held = fit_rows(fit, arena, changes, changes->columns[incoming_count - 1]->i64, faults);
    struct batch *fitted = batch_reshape(arena, held, spooled);
    for (size_t i = 0; i < spooled->field_count; i++)
        fitted->columns[i] = i < held->schema->field_count
                                 ? held->columns[i]
                                 : changes->columns[incoming_count + i - spooled->field_count];
    return fitted;
}
