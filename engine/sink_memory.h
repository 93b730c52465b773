/* What the engine and the sinks agree on, beside the `room` of a sink's context, to keep output within memory_limit. */
#pragma once

#include "core/base/budget.h"
#include "core/base/error.h"

/* The most that is encoded at once, by core/data/row_size.h. Only a single row may be larger. */
static inline size_t sink_slice_bytes(void) { return budget_share(64, SIZE_MAX); }

/* The most that a value which is not nested takes in a column, apart from the bytes of a string. */
#define COLUMN_SLOT_BYTES 17

/* About what a sink holds for each file of a batch. */
#define SINK_FILE_BYTES 1024
/* Fails when a batch's list of `count` files, which takes `bytes` and has to be held whole, passes the limit. */
bool sink_check_file_list(size_t count, size_t bytes, struct error *err);

/* For `encode`: a chunk that says that the rows are too many at once. It has rejected none, and gets each half again.
 */
extern char sink_wants_halves;
