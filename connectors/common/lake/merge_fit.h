/* Whether a merge's changes suit the table. This is checked before they are staged. */
#pragma once

#include "connectors/common/lake/row_rules.h"
#include "connectors/common/merge/merge.h"

/* The place among the table's columns of one of the shape's, which the table must have. */
size_t merge_place_in(const struct lake_schema *schema, const struct merge_shape *shape, size_t column);

/* Whether the table's key and sequence columns compare with those of the changes. ERR_FATAL. */
bool merge_check_columns(const struct merge_shape *shape, const struct lake_schema *schema, struct error *err);
/* For `encode`: rejects the rows of `original` whose `changes` the table cannot take, and narrows the selection. */
void merge_admit(const struct merge_shape *shape, const struct lake_schema *schema, const struct row_rules *rules,
                 struct piece *piece, const struct batch *original, struct batch *changes);
