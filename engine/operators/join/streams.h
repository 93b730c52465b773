/* The operator that joins two streams, as streams.c and matching.c run it and state_rows.c shows it. */
#pragma once

#include "engine/keyed_op.h"
#include "engine/operators/join/bounds.h"
#include "engine/operators/join/range.h"
#include "engine/operators/join/stored.h"

struct stream_join {
    struct op op;
    const struct join *join;
    struct join_bounds bounds;
    struct join_range range;
    const bool *carried;

    struct row_layout layouts[2];
    int order_cells[2]; /* For each side, the cell that holds the range's column, or -1. */
};

/* The rows of one batch that go into the state. The arrays have a place for each slot. */
struct arrivals {
    struct keyed_rows keys;
    enum side side;
    const struct batch *batch;
    const struct str *cells;
    const enum row_kind *kinds;
    bool *failed;
};

bool join_apply(struct op *op, struct piece *piece, const struct shard_work *work);

static inline void decode_row(const struct stream_join *join, struct arena *arena, const struct stored_row *row,
                              struct column *const *columns, uint32_t slot) {
    cells_decode(&join->layouts[row->side], arena, arena_copy(arena, row->cells, row->length), columns, slot);
}

/* For `weir inspect`, as in struct keyed_type. */
const struct type *join_state_schema(const struct op *op, struct arena *arena);
struct batch *join_state_rows(const struct op *op, const struct due_entries *found, struct arena *arena,
                              struct error *err);
