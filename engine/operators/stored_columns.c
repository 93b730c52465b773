#include "engine/operators/stored_columns.h"

#include "core/data/row_codec.h"

struct stored_columns stored_columns_of(struct arena *arena, const struct type *schema, const bool *is_stored) {
    struct stored_columns stored = {schema};
    for (size_t i = 0; i < schema->field_count; i++)
        if (is_stored[i]) ARENA_PUSH(arena, stored.places, stored.count, i);
    return stored;
}

size_t stored_row_size(const struct stored_columns *stored, struct column *const *columns, uint32_t row) {
    size_t size = 0;
    for (size_t i = 0; i < stored->count; i++) size += value_encoded_size(columns[stored->places[i]], row);
    return size;
}

struct str stored_row_encode(const struct stored_columns *stored, struct column *const *columns, uint32_t row,
                             struct buffer *room) {
    char *start = buffer_reserve(room, stored_row_size(stored, columns, row)), *end = start;
    for (size_t i = 0; i < stored->count; i++) end = value_encode(end, columns[stored->places[i]], row, CODEC_EXACT);
    return (struct str){start, (size_t)(end - start)};
}

void stored_rows_decode(const struct stored_columns *stored, struct arena *arena, const char *const *rows,
                        uint32_t count, struct column **columns) {
    struct column **made = ARENA_ARRAY(arena, struct column *, stored->count);
    for (size_t i = 0; i < stored->count; i++)
        columns[stored->places[i]] = made[i] = column_new(arena, stored->schema->fields[stored->places[i]].type, count);
    for (uint32_t row = 0; row < count; row++) row_decode(arena, rows[row], made, stored->count, row);
}
