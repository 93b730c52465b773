/*
 * How large rows are when they are written out. That can be far more than their batch holds, since any number of rows
 * may be views of one string or array.
 */
#pragma once

#include "core/data/batch.h"

/* About what the values in `rows` take, in bytes. The count may stop at any sum above `most`. */
size_t values_bytes(const struct column *column, struct selection rows, size_t most);
bool type_varies_in_size(const struct type *type);

/* In bytes, with the names of fields, which some formats repeat in each row. Escapes are not counted. */
size_t rows_written_size(const struct batch *batch, struct selection rows);
/* Takes at least one row, and at most `bytes`, off the start of `*rest`. `size` may be NULL, and gets their size. */
struct selection rows_take_slice(const struct batch *batch, struct selection *rest, size_t bytes, size_t *size);
