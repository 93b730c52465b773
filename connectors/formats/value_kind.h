/* What a value's text shows of its type, and which type holds a set of such values without changing any. */
#pragma once

#include "core/value_read.h"

/* Bits, so that a column's values add up to a set. */
enum value_kind {
    KIND_BOOLEAN = 1 << 0,
    KIND_SMALL = 1 << 1, /* A whole number that a DOUBLE holds exactly. */
    KIND_LONG = 1 << 2,  /* One that only a BIGINT does. */
    KIND_HUGE = 1 << 3,  /* One that takes a DECIMAL(38,0). */
    KIND_FRACTION = 1 << 4,
    KIND_DATE = 1 << 5,
    KIND_TIMESTAMP = 1 << 6,
    KIND_TEXT = 1 << 7,
    KIND_OBJECT = 1 << 8,
    KIND_ARRAY = 1 << 9,
    KIND_NAMED = 1 << 10, /* No value, but a CSV header has the column. */
};

#define LARGEST_SMALL (INT64_C(1) << 53)

/* Of a CSV cell; 0 for a blank one. */
unsigned kind_of_cell(const struct value_rules *rules, char decimal_mark, struct str text);
/* Of valid JSON; 0 for null. */
unsigned kind_of_json(const struct value_rules *rules, struct str value);

/* In what follows, INT stands for a BIGINT that has had only KIND_SMALL, and so may still become a DOUBLE. */

/* For a new column of single values. */
const struct type *type_for_kinds(const struct value_rules *rules, unsigned kinds, bool is_csv);
/* `type` itself unless it is a number's, and a wider one holds more of `kinds` as well as all that it has had. */
const struct type *type_widened(const struct type *type, unsigned kinds);
/* False when reading such a value into the type could change it. */
bool type_keeps_kind(const struct type *type, unsigned kind);
