/* The columns that a CSV header stands for. */
#pragma once

#include "connectors/common/formats/csv/options.h"

/* Spark's name for a cell that has none: `_c0`. */
const char *csv_name_by_place(struct arena *arena, size_t cell);
/*
 * Fills `names`. As in Spark, an empty name becomes `_c1`, and each that is repeated gains its place: `a0`, `a2`.
 * Returns why the file cannot be read, or NULL.
 */
const char *csv_name_columns(const struct decoder *decoder, const char *const *written, size_t count,
                             struct arena *arena, const char **names);
