/* Names and the user's own statements, as SQL. Values never go through here: they are bound. */
#pragma once

#include "connectors/database/database.h"

const char *sql_quote(struct arena *arena, const char *name);
struct table_name table_name_of(struct arena *arena, const char *schema, const char *name);
/* Reads `name` or `schema.name`, where either may stand in double quotes. False after a diagnostic. */
bool table_name_bind(const struct connector_binding *binding, const struct dialect *dialect, struct snippet text,
                     struct table_name *name);
/* The target's columns, with commas between. */
const char *sql_column_list(struct arena *arena, const struct target *target);

struct statement {
    const char *sql;
    struct pos pos;
    bool takes_batch_id; /* As $1. */
};

struct statements {
    struct statement *items;
    size_t count;
};

/* Adds those of `text`. It refuses any that would end the transaction. False after a diagnostic. */
bool statements_bind(const struct connector_binding *binding, const struct dialect *dialect, struct snippet text,
                     struct statements *statements);

/* For a dialect's `quoted_length`: up to and including the first `end` at or after `at + skip`. */
size_t sql_length_through(const char *at, size_t skip, const char *end);
bool sql_is_word_byte(char byte);
/* "column 'n' wants INT, but has ...", as ERR_DATA. */
bool sql_misfit(struct error *err, const char *column, const struct type *type, struct str text);
