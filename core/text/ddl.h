/* Schemas and types in Spark's DDL. A parser that fails returns NULL, with an ERR_CONFIG that points at the fault. */
#pragma once

#include "core/data/type.h"
#include "core/text/snippet.h"

/* How deep ARRAY, MAP and STRUCT may nest. It bounds every recursion over a declared type. */
#define DDL_MAX_DEPTH 64

/* "id BIGINT NOT NULL, `user name`: STRING COMMENT 'x'" or "STRUCT<...>". NOT NULL and COMMENT have no effect. */
const struct type *ddl_parse_schema(struct snippet text, struct arena *arena, struct error *err);
/* "ARRAY<DECIMAL(10, 2)>" */
const struct type *ddl_parse_type(struct snippet text, struct arena *arena, struct error *err);
/* Either of the two, as from_json takes them. */
const struct type *ddl_parse_type_or_schema(struct snippet text, struct arena *arena, struct error *err);
/* The type that starts at `*offset` of a longer text, after any spaces. Moves `*offset` to just past it. */
const struct type *ddl_parse_type_at(struct snippet text, size_t *offset, struct arena *arena, struct error *err);

/* Text that ddl_parse_schema reads back: "id BIGINT, `user name` STRUCT<a: INT>". */
const char *ddl_schema_text(struct arena *arena, const struct type *schema);
/* Text that ddl_parse_type reads back. */
const char *ddl_type_text(struct arena *arena, const struct type *type);
