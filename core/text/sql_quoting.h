/* A variable between SQL's quotes is their content, whatever it holds. Anywhere else it is SQL. */
#pragma once

#include "core/text/snippet.h"

enum sql_syntax { SQL_SPARK, SQL_POSTGRES, SQL_SQLITE };

/*
 * `sql` with such variables escaped, and those in comments blanked. Quotes that have no escapes become ones that do.
 * Doing it again changes nothing.
 */
struct snippet sql_quote_variables(struct snippet sql, enum sql_syntax syntax, struct arena *arena);
