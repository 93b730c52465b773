/*
 * A merge that takes several rounds. A pass over the table for each would be quadratic, so the table is read once for
 * its keys, and the files that have some of the batch's once more. Those rows are taken out of them, and
 * *moved* to the buckets of their keys (merge/split.h). Each bucket's round then needs only its own moved rows.
 */
#pragma once

#include "connectors/common/lake/merge.h"

/* Fills the edit and the counts of `merge`, and sets its `split`. */
bool split_merge_run(struct lake_merge *merge, struct merge_reading changes, struct error *err);
/* Afterwards: whether another file has one of the batch's keys. */
bool split_merge_has_key_in(const struct lake_merge *merge, const struct lake_file *file, bool *has_key,
                            struct error *err);
