/*
 * How much a decoder may put into columns. A few bytes of input can stand for any number of slots, so the size of the
 * input bounds nothing. A decoder takes from a room before it adds slots. What is counted is the slots themselves, not
 * what is allocated for them, so the same record has the same fate beside any other records.
 */
#pragma once

#include "core/base/budget.h"
#include "core/data/batch.h"

struct column_room {
    size_t left;      /* Bytes. */
    bool is_exceeded; /* Once it is set, nothing more can be taken. */
};

/* For one record. A column that grows by doubling allocates up to four times its slots. */
static inline struct column_room column_room_of_record(void) { return (struct column_room){budget_largest_item() / 4}; }
/* For records that are decoded together. Each of those that fit would also fit alone. */
static inline struct column_room column_room_of_batch(void) { return (struct column_room){budget_share(32, 32 << 20)}; }

static inline bool column_room_take(struct column_room *room, size_t count, size_t bytes_each) {
    size_t bytes;
    room->is_exceeded |= __builtin_mul_overflow(count, bytes_each, &bytes) || bytes > room->left;
    room->left = room->is_exceeded ? 0 : room->left - bytes;
    return !room->is_exceeded;
}

/* What one slot takes, with its fields but without the items of any ARRAY or MAP. */
size_t column_slot_bytes(const struct type *type);
/* What one item of an ARRAY or MAP takes. */
size_t column_item_bytes(const struct type *type);
/* How many rows of a STRUCT make a batch: BATCH_ROWS, or fewer if they are wide. */
uint32_t column_batch_rows(const struct type *row);

/* Why a record that exceeds its room is rejected. */
const char *column_room_message(struct arena *arena);
