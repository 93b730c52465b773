/* What Spark's DESCRIBE DETAIL says of a table, with its columns and constraints, and whether weir can write to it. */
#pragma once

#include "connectors/delta/snapshot.h"

struct delta_column_detail {
    const char *name, *type; /* The type is in SQL. */
    bool not_null;
    const char *comment, *default_value, *generated, *identity; /* Each may be NULL. All but the first are SQL. */
};

struct delta_detail {
    int64_t modified_us;
    int64_t files, bytes;
    int64_t rows; /* Without deleted ones. -1 when a file has no statistics. */
    struct delta_column_detail *columns;
    size_t column_count;
    struct delta_names clustering, features;
    struct string_map constraints, properties; /* Sorted by key. The properties lack the constraints. */
    const char *refusal;                       /* NULL, or why weir cannot write to it. */
};

/* In `arena`, with views of the snapshot. It reads the log, and no data file. */
bool delta_detail_read(const struct delta_snapshot *snapshot, struct arena *arena, struct delta_detail *detail,
                       struct error *err);
