/* Rows as a table wants them: its columns in its order and with its types, and no null where it allows none. */
#pragma once

#include "connectors/common/lake/table.h"

/*
 * The batch with the columns of `schema`, whose types hold every value of the batch's. Columns and fields
 * that the batch lacks are null, and those that `schema` lacks are left out.
 */
struct batch *lake_conform(struct arena *arena, const struct batch *batch, const struct type *schema);

/* Whether the schema has a NOT NULL at any depth. */
bool lake_forbids_nulls(const struct type *type);
/*
 * Why the table cannot take a row of a conformed batch, or NULL. `for_parquet` also looks for what parquet_shred would
 * reject.
 */
const char *lake_row_fault(const struct lake_schema *schema, const struct batch *batch, uint32_t row, bool for_parquet,
                           struct arena *arena);
