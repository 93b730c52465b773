/* The rows of a data file that no longer count: a set of row numbers, from 0. It is read-only, so threads share it. */
#pragma once

#include "core/base/arena.h"
#include "core/base/str.h"

struct deleted_rows;

/* `bytes` is a magic number and a portable 64-bit Roaring bitmap, and must outlive the set. NULL when it is damaged. */
const struct deleted_rows *deleted_rows_read(struct str bytes, int64_t cardinality, struct arena *arena);
/* Sets flags[i] to 1 for each row first_row + i in the set, and leaves the others. */
void deleted_rows_flag(const struct deleted_rows *rows, int64_t first_row, uint32_t count, uint8_t *flags);
