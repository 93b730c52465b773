/*
 * Divides the space of some columns' values into regions with about as many rows each: a k-d tree, built from a sample.
 * It serves where others use a Z-order or a Hilbert curve. A stretch of such a curve has ragged ends, which widen a
 * file's least and greatest values, while a region is a box, which is just what those values can describe.
 */
#pragma once

#include "connectors/common/lake/columns.h"
#include "core/base/buffer.h"

struct regions;

/* For rows that are to fill `file_count` files. It lives in `arena`, and takes a sixteenth of memory_limit at most. */
struct regions *regions_new(struct lake_columns columns, size_t file_count, struct arena *arena);
/* Show it every row once, and then divide. The batches need only those columns. */
void regions_sample(struct regions *regions, const struct batch *batch);
void regions_divide(struct regions *regions);

/*
 * Returns the number of a row's file, and sets `*key` until the next call. Keys put rows in the order of their files,
 * and within a file in that of smaller regions, by which readers skip row groups.
 */
uint32_t regions_place(struct regions *regions, const struct batch *batch, uint32_t row, struct str *key);
