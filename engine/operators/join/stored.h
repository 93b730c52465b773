/*
 * The rows that a join of streams keeps. This is part of the checkpoint's format.
 *
 * Until they are too many (paged.h), one state entry holds a key's rows of both sides: a `struct key_rows`, then each
 * row as a `struct stored_row` and its cells, padded to 8 bytes. A cell is a varint length and an encoded value, or
 * length 0 for none. Which column each cell holds is recorded in the step's own space, so that later edits may read
 * fewer columns or reorder them.
 */
#pragma once

#include "core/base/varint.h"
#include "engine/operators/join/join.h"

struct key_rows {
    uint32_t newest[2]; /* For each side, the offset of its last row; 0 for none. */
};

struct stored_row {
    int64_t expiry_us;
    uint32_t older; /* The offset of the side's row before it; 0 for none. */
    uint32_t length : 29, side : 1, matched : 1;
    uint32_t rejected : 1; /* It went to `rejects` on arrival, and only waits to be evicted. */
    char cells[];
};

/* For each cell of one side's rows, the input column that it holds, or -1 when that is no longer read. */
struct row_layout {
    int *columns;
    size_t count;
    struct str unsaved_key, unsaved; /* The layout's record, until the first batch writes it. */
};

/* Reconciles the layout with the stored one. It refuses (ERR_CONFIG) a carried column that older rows lack. */
bool row_layout_open(struct row_layout *layout, const struct op *op, const struct join *join, enum side side,
                     const bool *carried, struct error *err);
/* Call it in each batch, so that the layout commits together with its schema. */
bool row_layout_save(struct row_layout *layout, const struct op *op, struct error *err);
/* For each selected slot, its cells. */
struct str *cells_encode(const struct row_layout *layout, struct arena *arena, const struct batch *batch,
                         struct selection rows);
/* Makes the columns that the layout holds among `columns`, which has one place for each field of `schema`. */
void cells_new_columns(const struct row_layout *layout, struct arena *arena, const struct type *schema,
                       struct column **columns, uint32_t size);
/* Strings are views of `cells`. */
void cells_decode(const struct row_layout *layout, struct arena *arena, const char *cells,
                  struct column *const *columns, uint32_t row);

static inline struct stored_row *stored_row_at(const struct state_entry *entry, uint32_t offset) {
    return (struct stored_row *)(void *)(entry->value + offset);
}

static inline struct key_rows *key_rows_of(const struct state_entry *entry) {
    return (struct key_rows *)(void *)entry->value;
}

static inline size_t stored_row_size(size_t cells_length) {
    return sizeof(struct stored_row) + ((cells_length + 7) & ~(size_t)7);
}

/* The number in one of a row's cells, by which rows are ordered. INT64_MIN for null, and 0 when `cell` is -1. */
static inline int64_t cells_time(const char *cells, int cell) {
    if (cell < 0) return 0;
    uint64_t length;
    for (cells = varint_get(cells, &length); cell > 0; cell--) cells = varint_get(cells + length, &length);
    int64_t time = INT64_MIN;
    if (length > sizeof(time)) memcpy(&time, cells + 1, sizeof(time));
    return time;
}

static inline int64_t stored_row_time(const struct stored_row *row, int cell) { return cells_time(row->cells, cell); }

/* Adds a row to an entry, lowering its expiry if need be, and returns the row's offset. */
uint32_t key_rows_append(struct state_shard *shard, struct state_entry *entry, enum side side, int64_t expiry_us,
                         struct str cells);
/* The same for a row from another entry, which keeps its marks. */
void key_rows_copy(struct state_shard *shard, struct state_entry *entry, const struct stored_row *row);
/* Removes the rows whose expiry is at or below the bound. False, with nothing done, if none would be left. */
bool key_rows_evict(struct state_shard *shard, struct state_entry *entry, int64_t bound_us);

#define FOR_EACH_STORED_ROW(row, entry)                                                                                \
    for (struct stored_row *row = stored_row_at(entry, sizeof(struct key_rows));                                       \
         (char *)(row) < (entry)->value + (entry)->value_length;                                                       \
         (row) = (struct stored_row *)(void *)((char *)(row) + stored_row_size((row)->length)))
