/* Cuts the user's own SQL into statements, by the dialect's quotes and comments. */
#pragma once

#include "connectors/common/database/database.h"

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
