/* Kafka Connect's types: a plain type on the wire, and a name that says what its values mean. */
#pragma once

#include "core/data/column.h"

enum connect_meaning {
    CONNECT_PLAIN,
    CONNECT_DECIMAL,          /* The unscaled value's bytes, or in JSON perhaps the number itself. */
    CONNECT_VARIABLE_DECIMAL, /* A STRUCT of `scale` and such bytes. */
    CONNECT_DATE,             /* Days since 1970. */
    CONNECT_TIMESTAMP,        /* A count since 1970 on the database's clock, which has no zone. */
    CONNECT_TIME,             /* A count since midnight. */
    CONNECT_ISO_DATE,
    CONNECT_ISO_TIMESTAMP, /* It ends with Z, but has no zone either. */
    CONNECT_ZONED_TIMESTAMP,
};

struct connect_type {
    const struct type *wire;
    enum connect_meaning meaning;
    int64_t unit_ns;               /* Of a count. */
    int precision, scale;          /* Of a CONNECT_DECIMAL. A precision of 0 is unknown. */
    struct connect_type *children; /* One for each of wire->fields; or NULL, and then they are plain. */
};

/* The index of the field with this name if it has this type, or else -1. */
int connect_field(const struct type *type, const char *name, enum type_id id);
/* Gives the type the meaning of this name, if that is known and suits `wire`. */
void connect_type_name(struct connect_type *type, struct str name);
/* The type that a column of it is inferred as. */
const struct type *connect_type_stated(struct arena *arena, const struct connect_type *type);
/*
 * From one valid JSON value, the `schema` of Connect's wrapper. With `decimals_are_numbers` the wire has them as
 * STRING, and otherwise as BINARY. False when it is no such schema.
 */
bool connect_type_parse(struct arena *arena, struct str json, bool decimals_are_numbers, struct connect_type *type);
