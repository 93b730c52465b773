/* How a source's columns widen as its data changes, in every format. SQL has rules of its own, in engine/expr. */
#pragma once

#include "core/data/type.h"

/*
 * The type for a column that was `known` and now meets values of `found`, neither of them nested. It is `known` itself
 * when that holds them, or when no wider type would hold both; each such value then fits or is rescued by itself.
 */
const struct type *type_widened(struct arena *arena, const struct type *known, const struct type *found);

/* Whether a column of `narrow` would become just `wide`, which is another type. Nested types never do. */
static inline bool type_widens_to(struct arena *arena, const struct type *narrow, const struct type *wide) {
    return !type_is_nested(narrow) && !type_is_nested(wide) && !type_equal(narrow, wide) &&
           type_equal(type_widened(arena, narrow, wide), wide);
}
