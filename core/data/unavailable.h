/*
 * Debezium's placeholder for a large value that an update left unchanged, and that the database therefore did not log.
 * It travels in the value's own column, and a merge that meets it keeps the stored value.
 */
#pragma once

#include "core/data/column.h"

#define UNAVAILABLE_VALUE "__debezium_unavailable_value"
/* As PostgreSQL's hstore and uuid[] have it. */
#define UNAVAILABLE_JSON "{\"" UNAVAILABLE_VALUE "\":\"" UNAVAILABLE_VALUE "\"}"
#define UNAVAILABLE_UUID "b68a35a7-17ad-35b3-af2a-ae46edb4545a"

/* As binary data is spelled where it is text. */
#define UNAVAILABLE_BASE64 "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
#define UNAVAILABLE_HEX "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"

/* Whether the text is any of those spellings. */
bool text_is_unavailable(struct str text);
/* STRING, BINARY, an ARRAY of those or of INT, BIGINT or DATE, and MAP<STRING, STRING>. */
bool type_can_be_unavailable(const struct type *type);
/* False for a null, and for any other type. */
bool value_is_unavailable(const struct column *column, uint32_t row);
