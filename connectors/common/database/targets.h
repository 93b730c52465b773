/* Finds, creates and widens the tables that a sink writes to. All of it happens inside a transaction. */
#pragma once

#include "connectors/common/database/database.h"

struct table_wish {
    struct table_name name;
    struct merge_shape shape; /* Its key, if any, is a new table's primary key. */
    bool adds_columns;
    bool is_strict;   /* As in `struct holding`. */
    bool is_replaced; /* Each batch deletes all its rows. */
    bool is_ours;     /* It is not the user's, so it is made without a word. */
};

bool target_prepare(struct database *db, struct arena *arena, const struct table_wish *wish, struct target *target,
                    struct error *err);
/* Changes nothing: fails if the table, which has these columns, would refuse every row. */
bool target_compare(const struct dialect *dialect, struct arena *arena, const struct table_wish *wish,
                    struct table_column *columns, size_t count, struct error *err);
/* By its name, or else in any letter case; NULL if there is none. */
struct table_column *table_find_column(struct table_column *columns, size_t count, const char *name);
bool table_lacks_a_column(const struct type *schema, struct table_column *columns, size_t count);
const char *target_add_column_sql(const struct dialect *dialect, struct arena *arena, const struct table_wish *wish,
                                  const struct field *field);
/* Makes a table that only this connection sees. */
bool target_make_temporary(struct database *db, struct arena *arena, const char *name, const struct type *schema,
                           struct target *target, struct error *err);
/* One whole load. */
bool target_load(struct database *db, const struct target *target, const struct batch *rows, struct error *err);
