/* Reads one version of one table into its join: only the parts that have changed where that is right, or else all. */
#pragma once

#include "engine/operators/join/lookup.h"
#include "engine/run/run.h"

/* It lasts as long as `arena`. */
struct table_load *table_load_new(struct scan *scan, struct lookup_group *joins, struct arena *arena);

/* After an offer. A failure is the table's own. */
bool table_load_begin(struct table_load *load, struct error *err);
/* After a failure, the batch's `input_failed` says whether it is the table's own. */
bool table_load_read(struct table_load *load, struct run *run, struct error *err);
/* Whether the version that was read may be used. */
bool table_load_review(const struct table_load *load, struct error *err);
/* It may be called without table_load_begin. Unless the version is `whole`, the table has to be closed afterwards. */
void table_load_end(struct table_load *load, bool whole);
