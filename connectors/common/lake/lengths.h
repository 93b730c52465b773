/*
 * CHAR(n) and VARCHAR(n). Spark stores a CHAR as it comes, pads it with spaces when it reads it, and stores it padded
 * when it rewrites a file. So one value has several spellings, and whoever compares must first choose one.
 */
#pragma once

#include "connectors/common/lake/table.h"

/* Why a value in that row of the length's column is too long, in `arena`; or NULL. */
const char *lake_length_fault(const struct lake_length *length, const struct column *column, uint32_t row,
                              struct arena *arena);

enum char_spelling { CHAR_PADDED, CHAR_TRIMMED };

/* Values of the table's column `index`, with each CHAR in them spelled so. `column` itself when it holds none. */
struct column *lake_spell_chars(const struct lake_schema *schema, size_t index, struct column *column,
                                struct selection rows, enum char_spelling spelling, struct arena *arena);
/* The same for each column that a batch of the table has, in place. */
void lake_spell_all_chars(const struct lake_schema *schema, struct batch *batch, enum char_spelling spelling,
                          struct arena *arena);
/* Turns bounds on the stored values of a column into bounds on the padded ones. */
void lake_pad_bounds(const struct lake_schema *schema, size_t index, struct lake_bounds *bounds, struct arena *arena);
