/* Rows kept in memory beyond their piece, for the steps that cannot spill: a sort and a join's table. */
#pragma once

#include "engine/op.h"

struct row_store {
    struct arena *arena; /* NULL while it is empty. */
    struct column **columns;
    uint32_t count;
    atomic_size_t bytes;
};

/* Copies the selected rows of `columns`, leaving out a NULL one. It must get the same columns each time. */
void row_store_append(struct row_store *store, struct column *const *columns, size_t column_count,
                      struct selection rows);
void row_store_clear(struct row_store *store);
/* Whether it is within `limit` bytes, with room for more rows. */
bool row_store_fits(const struct row_store *store, int64_t limit);
