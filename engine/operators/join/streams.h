/* The operator that joins two streams, as streams.c runs it and state_rows.c shows it. */
#pragma once

#include "engine/operators/join/bounds.h"
#include "engine/operators/join/stored.h"

struct stream_join {
    struct op op;
    const struct join *join;
    struct join_bounds bounds;
    const bool *carried;

    struct row_layout layouts[2];
    int64_t entry_limit;
};

static inline void decode_row(const struct stream_join *join, struct arena *arena, const struct stored_row *row,
                              struct column *const *columns, uint32_t slot) {
    cells_decode(&join->layouts[row->side], arena, arena_copy(arena, row->cells, row->length), columns, slot);
}

/* For `weir inspect`, as in struct op_type. */
const struct type *join_state_schema(const struct op *op, struct arena *arena);
struct batch *join_state_rows(const struct op *op, struct state_entry *const *entries, size_t count,
                              struct arena *arena);
