/* The one set of rules by which inferred types widen, in every format. SQL's coercion is in engine/expr/coerce.c. */
#pragma once

#include "core/data/type.h"

/*
 * The type that takes the values of both, in either order; NULL when there is none. VOID merges with any type, and a
 * nested type otherwise only with its equal.
 *
 * A BIGINT and a FLOAT or DOUBLE give a DOUBLE, which does not hold every whole number beyond 2^53. Such a value is
 * never rounded: it is rescued, or rejects its row.
 */
const struct type *type_merge(struct arena *arena, const struct type *a, const struct type *b);

/*
 * The next type of a column that was `known` and now meets values of `found`. It is the pointer `known` when that type
 * holds them, or when the two do not merge; each value then fits or is rescued by itself.
 */
const struct type *type_widened(struct arena *arena, const struct type *known, const struct type *found);

/* Whether a column of `narrow` would widen to exactly `wide`. False for equal types and for nested ones. */
static inline bool type_widens_to(struct arena *arena, const struct type *narrow, const struct type *wide) {
    return !type_is_nested(narrow) && !type_is_nested(wide) && !type_equal(narrow, wide) &&
           type_equal(type_widened(arena, narrow, wide), wide);
}
