/* What a receipt of merge_stage says. */
#pragma once

#include "connectors/common/merge/merge.h"

struct staged_merge {
    struct merge_shape shape;
    const struct type *spooled;
    size_t order_count; /* The spooled columns that order changes: the shape's sequence, or the hidden one. */
    const size_t *order;
    int64_t keep_deletes_us;
    struct str spool_receipt;
};

/* Its shape is the one that the rounds of merge_read will have, without a filter. */
bool staged_merge_read(struct arena *arena, struct str receipt, struct staged_merge *staged, struct error *err);

/* The same with the columns `held`, from merge_target_columns. */
struct staged_merge staged_merge_as(struct arena *arena, const struct staged_merge *staged, const struct type *held);

/* Compares two rows by several columns, of which the first counts most. */
int columns_compare(struct column *const *a, uint32_t a_row, struct column *const *b, uint32_t b_row, size_t count);
