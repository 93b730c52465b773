#include "core/data/column_room.h"

size_t column_item_bytes(const struct type *type) {
    size_t bytes = 0;
    for (size_t i = 0; i < type->field_count; i++) bytes += column_slot_bytes(type->fields[i].type);
    return bytes;
}

size_t column_slot_bytes(const struct type *type) {
    return 1 + (type->layout == LAYOUT_STRUCT ? column_item_bytes(type) : column_value_size(type));
}

/* The other half of the room is for the items of arrays and maps. */
uint32_t column_batch_rows(const struct type *row) {
    return (uint32_t)MAX(1, MIN(column_room_of_batch().left / 2 / column_slot_bytes(row), BATCH_ROWS));
}

const char *column_room_message(struct arena *arena) {
    return arena_printf(arena,
                        "the record has too many items or bytes to be decoded within memory_limit (%.6g MiB); raise "
                        "that, or leave its largest columns out of `schema`",
                        (double)budget_limit(budget_current()) / (1 << 20));
}
