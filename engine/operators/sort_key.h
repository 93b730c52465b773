/* Values as bytes that compare as column_compare does. No value's bytes start those of another. */
#pragma once

#include "core/base/buffer.h"
#include "core/data/column.h"

/* Not for MAP. */
void sort_key_append(struct buffer *out, const struct column *column, uint32_t row, bool descending, bool nulls_first);
