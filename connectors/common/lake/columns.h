/* The columns by which a table's rows are put in order. Each may be a field inside a column. */
#pragma once

#include "connectors/common/lake/table.h"

struct lake_column {
    const char *name;     /* As SQL, and as the schema spells it: "user.`zip code`". */
    const size_t *places; /* Among the fields of the table, then among those of that column, and so on. */
    size_t depth;
    const struct type *type;
};

struct lake_columns {
    struct lake_column *items;
    size_t count;
};

/* Finds `names` in `table`, in any letter case. ERR_CONFIG when it is missing, or has a type without an order. */
bool lake_column_find(const struct type *table, struct lake_path names, bool is_physical, struct arena *arena,
                      struct lake_column *column, struct error *err);
/* Appends the columns of a list in SQL, such as "day, user.id". A column may be there only once. */
bool lake_columns_parse(const struct type *table, const char *text, struct arena *arena, struct lake_columns *columns,
                        struct error *err);

/* Whether new files get statistics for it, or for a field in it. */
bool lake_column_has_stats(const struct lake_schema *schema, const struct lake_column *column);
const struct column *lake_column_values(const struct lake_column *column, const struct batch *batch);
