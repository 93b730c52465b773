/* How a join changes from one version of its table to the next. These calls do nothing for any other operator. */
#pragma once

#include "engine/op.h"

/* If `reader` is a join's table input, sets the loaded rows aside; the new ones are pushed next. It may be repeated. */
void lookup_begin_reload(struct op_edge reader);
/* Frees the rows that were set aside, or, unless the new ones are `whole`, goes back to them. It may be repeated. */
void lookup_end_reload(struct op_edge reader, bool whole);
/* The join keys of that input, as expressions over its columns. */
const struct expr **lookup_keys(struct op_edge reader, struct arena *arena, size_t *count);
