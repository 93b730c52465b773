/*
 * How large rows are when they are written out. That can be far more than their batch holds, since any number of rows
 * may be views of one string or array.
 */
#pragma once

#include "core/data/batch.h"

/* In bytes, with the names of fields, which some formats repeat in each row. Escapes are not counted. */
size_t rows_written_size(const struct batch *batch, struct selection rows);
/* Takes rows of at most `bytes` off the start of `*rest`, but at least one row. `size`, if not NULL, gets their size.
 */
struct selection rows_take_slice(const struct batch *batch, struct selection *rest, size_t bytes, size_t *size);
