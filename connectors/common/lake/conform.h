/* Rows as a table wants them: its columns in its order and with its types, and no null where it allows none. */
#pragma once

#include "connectors/common/lake/table.h"

/*
 * The batch with the columns of `schema`, whose types hold every value of the batch's. Columns and fields
 * that the batch lacks are null, and those that `schema` lacks are left out.
 */
struct batch *lake_conform(struct arena *arena, const struct batch *batch, const struct type *schema);

/* For `rows`, the value of `first` or, where that is null, of `second`. */
struct column *lake_coalesce(struct arena *arena, const struct column *first, const struct column *second,
                             struct selection rows);

/* Whether lake_conform takes values of `from` to `to`, of which the second is not nested. */
bool lake_converts(const struct type *from, const struct type *to);

/*
 * Why the table's column `index` cannot hold a conformed value, in `arena`; or NULL.
 * `for_parquet` also looks for what parquet_shred would reject.
 */
const char *lake_value_fault(const struct lake_schema *schema, size_t index, const struct column *column, uint32_t row,
                             bool for_parquet, struct arena *arena);
/* Whether that can find anything in the column. */
bool lake_may_refuse(const struct lake_schema *schema, size_t index, bool for_parquet);
