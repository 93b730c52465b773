/* When a table's column takes the wider type of a sink's rows. */
#pragma once

#include "connectors/delta/schema.h"

struct delta_widening {
    bool replaces;         /* No file of the old type stays. */
    bool is_enabled;       /* The table has type widening, by which its readers convert the old files. */
    bool has_local_times;  /* It takes TIMESTAMP_NTZ. */
    const bool *is_pinned; /* For each column: a rule depends on its type. */
};

/* `may_change` is the sink's `merge_schema`. */
struct delta_widening delta_widening_of(const struct delta_protocol *protocol, const struct delta_metadata *metadata,
                                        const struct lake_schema *schema, bool may_change, bool replaces,
                                        struct arena *arena);
/* For two types that are not nested, of the table's column `column` or inside it. */
bool delta_widens(const struct delta_widening *widening, size_t column, const struct type *from, const struct type *to);
/* The table's columns once they have taken rows of `incoming`. */
const struct type *delta_widened(const struct delta_widening *widening, const struct type *table,
                                 const struct type *incoming, struct arena *arena);
