/* Keeps a row that is too large out of a step's state. */
#pragma once

#include "core/base/budget.h"
#include "engine/op.h"

/*
 * The most bytes of one row that a step may store, as its key or otherwise. On its way to the checkpoint and back it is
 * copied several times.
 */
static inline size_t keyed_largest_row(void) { return budget_share(8, SIZE_MAX); }
/*
 * Rejects a row that would take `bytes`. One that has passed another stateful step could be neither replayed nor sent
 * again, so it fails the piece instead.
 */
bool keyed_refuse_row(const struct op *op, struct piece *piece, const struct batch *batch, uint32_t row, size_t bytes);
/* Refuses, and takes out of `rows`, those whose `columns` are too large. Call it before encoding them, since a reject
 * needs room too. */
bool keyed_refuse_large(const struct op *op, struct piece *piece, const struct batch *batch, struct selection *rows,
                        struct column *const *columns, size_t column_count);
