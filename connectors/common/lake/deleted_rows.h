/* The rows of a data file that no longer count: a set of row numbers, from 0. It is read-only, so threads share it. */
#pragma once

#include "core/data/row_marks.h"

struct deleted_rows;

/* `bytes` is a magic number and a portable 64-bit Roaring bitmap, and must outlive the set. NULL when it is damaged. */
const struct deleted_rows *deleted_rows_read(struct str bytes, int64_t cardinality, struct arena *arena);
/* Sets flags[i] to 1 for each row first_row + i in the set, and leaves the others. */
void deleted_rows_flag(const struct deleted_rows *rows, int64_t first_row, uint32_t count, uint8_t *flags);
/* Marks those of its rows that are below `end`. */
void deleted_rows_mark(const struct deleted_rows *rows, int64_t end, struct row_marks *marks);

/* Appends the bytes that deleted_rows_read takes. */
void deleted_rows_write(const struct row_marks *marks, struct buffer *out);
