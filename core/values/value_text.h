/* Any value as the text of Spark's CAST(x AS STRING). */
#pragma once

#include "core/base/buffer.h"
#include "core/data/column.h"
#include "core/time/time_zone.h"

/* Room for any value that is neither a string nor nested. */
#define VALUE_TEXT_MAX 128

/* [1, null], {a -> 1} for a MAP, {1, x} for a STRUCT, the bytes themselves for BINARY. A null is "null". */
void value_text_append(struct buffer *out, const struct column *column, uint32_t row, const struct time_zone *zone);
/* For a value that is not null, not a string and not nested. Needs VALUE_TEXT_MAX bytes; returns the text's end. */
char *value_text_put(char *out, const struct column *column, uint32_t row, const struct time_zone *zone);
