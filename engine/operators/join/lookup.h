/* How a join changes from one version of its table to the next. These calls do nothing for any other operator. */
#pragma once

#include "engine/op.h"

/* If `reader` takes a table's rows, sets aside those that it has; the new ones are pushed next. It may be repeated. */
void lookup_begin_reload(struct op_edge reader);
/* Frees the rows that were set aside, or, unless the new ones are `whole`, goes back to them. It may be repeated. */
void lookup_end_reload(struct op_edge reader, bool whole);
/* The keys by which `reader` matches the rows that it takes there, over their columns. */
const struct expr **lookup_keys(struct op_edge reader, struct arena *arena, size_t *count);
