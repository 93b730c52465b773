/* How a join changes from one version of its table to the next. Both calls do nothing for any other operator. */
#pragma once

#include "engine/op.h"

/* If `reader` takes a table's rows, sets aside those that it has; the new ones are pushed next. It may be repeated. */
void lookup_begin_reload(struct op_edge reader);
/* Frees the rows that were set aside, or, unless the new ones are `whole`, goes back to them. It may be repeated. */
void lookup_end_reload(struct op_edge reader, bool whole);
