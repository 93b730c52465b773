/* A merge into a table that holds other columns, or other types, than the stream has now. */
#pragma once

#include "connectors/common/merge/merge.h"
#include "engine/rescue/rescue.h"

/* These two also serve a sink that only appends, whose shape has no key. */

/* For each of the shape's columns: NEED_KEY for the key and the sequence. */
enum column_need *merge_needs(struct arena *arena, const struct merge_shape *shape);
/* target_columns, in which the sequence keeps its order. The rules' `needs` start from merge_needs. */
const struct type *merge_target_columns(struct arena *arena, const struct target_rules *rules,
                                        const struct merge_shape *shape, const struct type *table);

/* Whether the key or the sequence has no type yet, so that no change can be placed. */
bool merge_awaits_type(const struct merge_shape *shape);
/* The shape with the columns `held`, from merge_target_columns. */
struct merge_shape merge_shape_as(struct arena *arena, const struct merge_shape *shape, const struct type *held);
/* `spooled` with `held` in place of the shape's columns. */
const struct type *merge_spooled_as(struct arena *arena, const struct merge_shape *shape, const struct type *spooled,
                                    const struct type *held);
/* For merge_stage, of changes that merge_fit_rows gave. */
const struct merge *merge_as(struct arena *arena, const struct merge *merge, const struct type *held);
/* fit_rows for spooled rows. The result has the columns `spooled`, from merge_spooled_as. */
struct batch *merge_fit_rows(const struct fit *fit, struct arena *arena, const struct batch *changes,
                             const struct type *spooled, const char ***faults);
