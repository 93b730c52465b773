/* Finds, creates and widens the tables that a sink writes to. All of it happens inside a transaction. */
#pragma once

#include "connectors/common/database/database.h"

/* The table that a sink needs. */
struct table_spec {
    struct table_name name;
    struct merge_shape shape; /* Its key, if any, is a new table's primary key. */
    bool adds_columns;
    bool is_strict;   /* As in `struct target_rules`. */
    bool is_replaced; /* Each batch deletes all its rows. */
    bool had_output;  /* Batches have gone to it, since any reset of the sink. */
    bool is_internal; /* It is weir's own, so its creation is not logged. */
};

bool target_prepare(struct database *db, struct arena *arena, const struct table_spec *spec, struct target *target,
                    struct error *err);
/* Changes nothing: fails if the table, which has these columns, would refuse every row. */
bool target_compare(const struct dialect *dialect, struct arena *arena, const struct table_spec *spec,
                    struct table_column *columns, size_t count, struct error *err);
/* By its name, or else in any letter case; NULL if there is none. */
struct table_column *table_find_column(struct table_column *columns, size_t count, const char *name);
bool table_lacks_a_column(const struct type *schema, struct table_column *columns, size_t count);
const char *target_add_column_sql(const struct dialect *dialect, struct arena *arena, const struct table_spec *spec,
                                  const struct field *field);
/* Makes a table that only this connection sees. */
bool target_make_temporary(struct database *db, struct arena *arena, const char *name, const struct type *schema,
                           struct target *target, struct error *err);
/* One whole load. */
bool target_load(struct database *db, const struct target *target, const struct batch *rows, struct error *err);
