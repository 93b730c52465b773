/*
 * Row tracking. A row's id and commit version follow from its file's entry and its place in the file, unless the file
 * stores them. So whoever copies a row must store them, in two columns that users do not see.
 */
#pragma once

#include "connectors/common/lake/table.h"

/*
 * The schema with those as its last columns, or `schema` itself if the table tracks no rows. Rows that are read with it
 * have both filled in. A row that is written with a null there gets a new id, or the version of its commit.
 */
const struct lake_schema *lake_with_row_ids(const struct lake_schema *schema, struct arena *arena);

static inline bool lake_is_row_version(const struct lake_schema *schema, size_t column) {
    return schema->hidden_count && column == schema->type->field_count - 1;
}

/* Fills the nulls in those columns of a batch whose slot 0 is `first_row` of `file`. */
void lake_fill_row_ids(const struct lake_schema *schema, const struct lake_file *file, int64_t first_row,
                       struct arena *arena, struct batch *batch);
