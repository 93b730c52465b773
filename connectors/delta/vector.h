/* Deletion vectors: the rows of a data file that no longer count. */
#pragma once

#include "connectors/common/storage/storage.h"
#include "connectors/delta/actions.h"

/* The storage name of a vector's file, in `arena`; NULL for a vector that is inline, absent or malformed. */
const char *delta_vector_name(const struct delta_vector *vector, struct arena *arena);

/* A set of row numbers, from 0. It is read-only, so threads share it. */
struct deleted_rows;

/* In `arena`. NULL on failure; ERR_DATA when it is missing or damaged. */
const struct deleted_rows *delta_vector_load(struct storage *storage, const struct delta_vector *vector,
                                             struct arena *arena, struct error *err);
/* Sets marks[i] to 1 for each row first_row + i in the set, and leaves the others. */
void deleted_rows_mark(const struct deleted_rows *rows, int64_t first_row, uint32_t count, uint8_t *marks);
