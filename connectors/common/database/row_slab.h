/* As many rows of a query as one piece takes. */
#pragma once

#include "core/base/budget.h"
#include "core/base/error.h"
#include "core/data/column.h"

struct row_slab {
    struct arena *arena;
    struct column **columns; /* One for each of the query's, which `names` names. */
    const char *const *names;
    size_t column_count;
    uint32_t rows, most_rows;
    size_t full_at;     /* In terms of arena_used. */
    size_t largest_row; /* row_slab_largest_row */
};

/* For the `needed` fields of `schema`. */
struct row_slab row_slab_new(struct arena *arena, const struct type *schema, const bool *needed,
                             const char *const *names);

static inline bool row_slab_has_room(const struct row_slab *slab) {
    return !slab->rows || (slab->rows < slab->most_rows && arena_used(slab->arena) < slab->full_at);
}

/* The most bytes of values that a row may have. It is held twice: by the database's library, and in the slab. */
static inline size_t row_slab_largest_row(void) { return budget_largest_item() / 2; }
bool row_slab_refuse_row(struct error *err);
