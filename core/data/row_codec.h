/*
 * Values as bytes, for keys and for stored rows. This encoding is part of the checkpoint's format.
 *
 * A value is 0 for null, or 1 and then: 8 or 16 little-endian bytes for a number; a varint length and the bytes for a
 * string; a varint count and the elements (key, then value) for an ARRAY or MAP; the fields for a STRUCT.
 */
#pragma once

#include "core/data/column.h"

enum codec_use {
    CODEC_EXACT, /* Decodes to the same bits. */
    CODEC_KEY,   /* Equal values give equal bytes: -0.0 becomes 0.0, and all NaNs become one. */
};

size_t value_encoded_size(const struct column *column, uint32_t row);
/* The sum of that over the rows. */
size_t values_encoded_size(const struct column *column, struct selection rows);
/* Returns the end of what it wrote. */
char *value_encode(char *out, const struct column *column, uint32_t row, enum codec_use use);
/* Reads one value into a null slot and returns its end. Strings are views of `in`, which must be well formed. */
const char *value_decode(struct arena *arena, const char *in, struct column *column, uint32_t row);

/* For each selected slot, the values of the columns one after another. The result has `size` slots. */
struct str *rows_encode(struct arena *arena, struct column *const *columns, size_t column_count,
                        struct selection selection, uint32_t size, enum codec_use use);
/* Reads what rows_encode wrote for one row, and returns its end. */
const char *row_decode(struct arena *arena, const char *in, struct column *const *columns, size_t column_count,
                       uint32_t row);
