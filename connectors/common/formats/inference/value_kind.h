/* What a value's text shows of its type, and which type holds a set of such values without changing any. */
#pragma once

#include "core/values/value_read.h"

/* Bits, so that a column's values add up to a set. */
enum value_kind {
    KIND_BOOLEAN = 1 << 0,
    KIND_SMALL = 1 << 1,    /* A whole number that a DOUBLE holds exactly. */
    KIND_LONG = 1 << 2,     /* A whole number that needs a BIGINT. */
    KIND_HUGE = 1 << 3,     /* A whole number that needs a DECIMAL(38,0). */
    KIND_FRACTION = 1 << 4, /* A fraction that both a DOUBLE and a DECIMAL(38,18) hold. */
    KIND_DATE = 1 << 5,
    KIND_TIMESTAMP = 1 << 6,
    KIND_TEXT = 1 << 7,
    KIND_OBJECT = 1 << 8,
    KIND_ARRAY = 1 << 9,
    KIND_NAMED = 1 << 10,     /* No value, but a header or a writer's schema has the column. */
    KIND_PRECISE = 1 << 11,   /* A fraction with too many digits for a DOUBLE. */
    KIND_EXTREME = 1 << 12,   /* A fraction that is too large or too small for a DECIMAL(38,18). */
    KIND_NULL_WORD = 1 << 13, /* CSV's `NA` or `None`: null among values of another kind, but alone it may be text. */
};

#define LARGEST_SMALL (INT64_C(1) << 53)

/* Of a CSV cell; 0 for a blank one. */
unsigned kind_of_cell(const struct value_rules *rules, char decimal_mark, struct str text);
/* Of valid JSON; 0 for null. */
unsigned kind_of_json(const struct value_rules *rules, struct str value);

/* For a new column of single values: VOID if there are none, and STRING if no other type holds them all. */
const struct type *type_for_kinds(const struct value_rules *rules, unsigned kinds, bool is_delimited);
/*
 * The type to give type_widened for a column of `known` that meets `kinds`. Kinds that cannot widen it are ignored, so
 * that one bad value does not stop the others from widening it.
 */
const struct type *type_to_widen_by(const struct value_rules *rules, const struct type *known, unsigned kinds);
/* False when reading such a value into the type could change it. */
bool type_keeps_kind(const struct type *type, unsigned kind);
