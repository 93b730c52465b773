/* Spark's data types. A schema is a STRUCT. Types never change once made, so they are shared freely. */
#pragma once

#include "core/base/arena.h"

enum type_id {
    TYPE_VOID, /* The type of a bare NULL. */
    TYPE_BOOLEAN,
    TYPE_TINYINT,
    TYPE_SMALLINT,
    TYPE_INT,
    TYPE_BIGINT,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_DECIMAL,
    TYPE_STRING,
    TYPE_BINARY,
    TYPE_DATE,           /* Days since 1970. */
    TYPE_TIMESTAMP,      /* Microseconds since 1970, UTC. */
    TYPE_TIMESTAMP_NTZ,  /* Microseconds since 1970 on a clock with no zone. */
    TYPE_INTERVAL_TIME,  /* Spark's day-time interval, in microseconds. */
    TYPE_INTERVAL_MONTH, /* Spark's year-month interval, in months. */
    TYPE_ARRAY,
    TYPE_MAP,
    TYPE_STRUCT,
};

/* How a column holds values. There are few layouts so that there are few kernels. */
enum layout {
    LAYOUT_I64,    /* VOID, BOOLEAN (0 or 1), every integer, date, timestamp and interval. */
    LAYOUT_F64,    /* DOUBLE, and FLOAT as the double that equals it. */
    LAYOUT_I128,   /* DECIMAL, unscaled. */
    LAYOUT_STR,    /* STRING and BINARY. */
    LAYOUT_SPAN,   /* ARRAY and MAP: a range of slots in the child columns. */
    LAYOUT_STRUCT, /* No values of its own. */
};

enum interval_unit { UNIT_YEAR, UNIT_MONTH, UNIT_DAY, UNIT_HOUR, UNIT_MINUTE, UNIT_SECOND };
/* As SQL spells it: "YEAR". */
const char *interval_unit_name(enum interval_unit unit);

#define DECIMAL_MAX_PRECISION 38

struct field {
    const char *name;
    const struct type *type;
    bool from_secret;     /* Its values are computed from one, so only sinks get to see them. No part of its type. */
    bool is_rescued_data; /* It holds, as JSON, what did not fit the row's other columns. No part of its type either. */

    /*
     * What a table's schema says of the field. Zero means nullable, and stored under `name`. These are no part of its
     * type, and steps neither keep nor clear them, so they hold only in a schema that was read from a table.
     */
    bool not_null;
    int32_t id;                /* The field id, by which Parquet files may name it. */
    const char *physical_name; /* Stays the same when the field is renamed. */
};

static inline const char *field_physical_name(const struct field *field) {
    return field->physical_name ? field->physical_name : field->name;
}

struct type {
    enum type_id id;
    enum layout layout;
    int precision, scale;                     /* DECIMAL */
    enum interval_unit first_unit, last_unit; /* Intervals: DAY TO SECOND. They only affect spelling and casts. */
    size_t field_count;                       /* ARRAY: element. MAP: key, value. STRUCT: its fields. */
    const struct field *fields;
    /* For the values of a column whose type a source took from its data, else NULL. Types are equal without it. */
    struct inferred_column *inferred;
};

/* Any type without parameters. An interval gets its widest units. */
const struct type *type_of(enum type_id id);
const struct type *type_decimal(struct arena *arena, int precision, int scale);
const struct type *type_interval(struct arena *arena, enum interval_unit first, enum interval_unit last);
const struct type *type_array(struct arena *arena, const struct type *element);
const struct type *type_map(struct arena *arena, const struct type *key, const struct type *value);
/* Copies `fields`, but not the names that they point to. */
const struct type *type_struct(struct arena *arena, const struct field *fields, size_t count);

/* An ARRAY, MAP or STRUCT with the types of `fields`. Their names count only for a STRUCT. */
const struct type *type_nested(struct arena *arena, enum type_id id, const struct field *fields, size_t count);
/* The STRUCT with one more field at its end. */
const struct type *type_with_field(struct arena *arena, const struct type *type, struct field field);

/* Field names count, in any letter case. */
bool type_equal(const struct type *a, const struct type *b);
/* As Spark's typeof spells it: "bigint", "array<struct<a:decimal(10,2)>>". */
const char *type_name(struct arena *arena, const struct type *type);
/* The first field with this name in any letter case, or -1. */
int type_find_field(const struct type *type, const char *name);
/* Whether the type is `id`, or holds it at any depth. */
bool type_contains(const struct type *type, enum type_id id);

/* Compares column names as Spark does: without regard to letter case. */
bool name_equal(const char *a, const char *b);

static inline bool type_is_integer(const struct type *type) {
    return type->id >= TYPE_TINYINT && type->id <= TYPE_BIGINT;
}
static inline bool type_is_floating(const struct type *type) { return type->layout == LAYOUT_F64; }
static inline bool type_is_datetime(const struct type *type) {
    return type->id >= TYPE_DATE && type->id <= TYPE_TIMESTAMP_NTZ;
}
static inline bool type_is_interval(const struct type *type) {
    return type->id == TYPE_INTERVAL_TIME || type->id == TYPE_INTERVAL_MONTH;
}
static inline bool type_is_numeric(const struct type *type) {
    return type->id >= TYPE_TINYINT && type->id <= TYPE_DECIMAL;
}
/* The most digits before the point, of an integer or a DECIMAL. */
static inline int type_whole_digits(const struct type *type) {
    static const int digits[] = {[TYPE_TINYINT] = 3, [TYPE_SMALLINT] = 5, [TYPE_INT] = 10, [TYPE_BIGINT] = 19};
    return type_is_integer(type) ? digits[type->id] : type->precision - type->scale;
}
static inline bool type_is_nested(const struct type *type) { return type->id >= TYPE_ARRAY; }
