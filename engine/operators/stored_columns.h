/* The columns that a step keeps of its input beyond their piece, and their rows as bytes. */
#pragma once

#include "core/base/buffer.h"
#include "core/data/batch.h"

struct stored_columns {
    const struct type *schema;
    size_t *places; /* In `schema`. */
    size_t count;
};

struct stored_columns stored_columns_of(struct arena *arena, const struct type *schema, const bool *is_stored);

/* Below, `columns` has an entry for each field of the schema. */

size_t stored_row_size(const struct stored_columns *stored, struct column *const *columns, uint32_t row);
/* In the spare room of `room`, so it lasts until that is next used. */
struct str stored_row_encode(const struct stored_columns *stored, struct column *const *columns, uint32_t row,
                             struct buffer *room);
/* Makes the stored ones among `columns`. Their strings are views of `rows`. */
void stored_rows_decode(const struct stored_columns *stored, struct arena *arena, const char *const *rows,
                        uint32_t count, struct column **columns);
