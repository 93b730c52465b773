/* A user's condition on the rows of a table. */
#pragma once

#include "connectors/common/lake/table.h"
#include "engine/expr/expr.h"

struct lake_condition {
    const struct expr *expr; /* A deterministic BOOLEAN over the table's columns. */
    int64_t clock_us;
};

/* NULL, with an ERR_CONFIG, when `sql` is no such thing. */
const struct expr *lake_condition_bind(const struct lake_schema *schema, const char *sql, const struct time_zone *zone,
                                       struct arena *arena, struct error *err);
