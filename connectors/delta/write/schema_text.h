/* Checks rows' columns against a table's, and writes the schema JSON that holds both. */
#pragma once

#include "connectors/delta/schema.h"

bool delta_takes_name(const char *name);
/* Whether Delta can hold a column: its types and its names. ERR_CONFIG. */
bool delta_check_field(struct field field, struct error *err);

/* The schema JSON of a new table, in which everything may be null. */
const char *delta_schema_text(const struct type *type, struct arena *arena);

/* Columns that are to go into a table. */
struct delta_incoming {
    const struct type *type;
    bool is_written; /* They are in files already, so their types cannot be converted, and `not_null` holds. */
    bool may_add;
    bool widens; /* They replace all of the table's rows, so its columns take their types where those are wider. */
};

/*
 * The table's schema JSON with the columns and fields that it lacks; `text` itself when there are none. All else in it
 * stays, comments too. NULL, with an ERR_FATAL, when the columns do not fit.
 */
const char *delta_schema_extend(const char *text, const struct lake_schema *schema,
                                const struct delta_incoming *incoming, struct arena *arena, struct error *err);
