/* Names as SQL. Values never go through here: they are bound. */
#pragma once

#include "connectors/common/database/database.h"

const char *sql_quote(struct arena *arena, const char *name);
struct table_name table_name_of(struct arena *arena, const char *schema, const char *name);
/* Reads `name` or `schema.name`, where either may stand in double quotes. False after a diagnostic. */
bool table_name_bind(const struct connector_binding *binding, const struct dialect *dialect, struct snippet text,
                     struct table_name *name);
/* The target's columns, with commas between. */
const char *sql_column_list(struct arena *arena, const struct target *target);

/* "column 'n' wants INT, but has ...", as ERR_DATA. */
bool sql_misfit(struct error *err, const char *column, const struct type *type, struct str text);
