#include "core/data/batch.h"

struct batch *batch_new(struct arena *arena, const struct type *schema, uint32_t size) {
    return batch_reshape(arena, &(struct batch){.size = size, .selection = selection_all(arena, size)}, schema);
}

struct batch *batch_narrow(struct arena *arena, const struct batch *batch, struct selection selection) {
    struct batch *narrow = arena_copy(arena, batch, sizeof(*batch));
    narrow->selection = selection;
    return narrow;
}

struct batch *batch_reshape(struct arena *arena, const struct batch *batch, const struct type *schema) {
    struct batch *reshaped = arena_copy(arena, batch, sizeof(*batch));
    reshaped->schema = schema;
    reshaped->columns = ARENA_ARRAY(arena, struct column *, schema->field_count);
    return reshaped;
}

struct batch *batch_descend(struct arena *arena, const struct batch *batch, const struct type *schema,
                            const uint32_t *rows, uint32_t count) {
    struct batch *child = batch_new(arena, schema, count);
    if (!batch->origin) return child;
    uint32_t *origin_rows = arena_alloc(arena, count * sizeof(*origin_rows));
    for (uint32_t i = 0; i < count; i++) origin_rows[i] = batch->origin_rows ? batch->origin_rows[rows[i]] : rows[i];
    child->origin = batch->origin;
    child->origin_rows = origin_rows;
    return child;
}
