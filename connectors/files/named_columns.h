/*
 * Whether a table's files name the columns that the pipeline reads. Older files may lack a column that was added
 * later, so one file that has it is enough. But rows without a join key would match nothing, so each file needs those.
 */
#pragma once

#include "connectors/files/reader.h"

/* Before `reader` is read: has its inputs note their columns. */
void named_columns_attach(struct reader *reader);
/* Once all of it has been read. `is_key` is as in struct source. Fails with ERR_DATA. */
bool named_columns_check(const struct reader *reader, const bool *is_key, struct error *err);
