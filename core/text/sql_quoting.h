/* A variable between SQL's quotes is plain content, whatever it holds. Anywhere else its value is read as SQL. */
#pragma once

#include "core/text/snippet.h"

#include <ctype.h>

/* Whether it can be part of a keyword or a name without quotes. */
static inline bool is_identifier_byte(char byte) { return isalnum((uint8_t)byte) || byte == '_' || (byte & 0x80); }

enum sql_syntax { SQL_SPARK, SQL_POSTGRES, SQL_SQLITE };

/*
 * `sql` with such variables escaped, and those in comments blanked. Quotes that have no escapes become ones that do.
 * Doing it again changes nothing.
 */
struct snippet sql_quote_variables(struct snippet sql, enum sql_syntax syntax, struct arena *arena);
