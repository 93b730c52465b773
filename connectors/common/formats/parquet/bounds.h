/* The least and greatest value of a leaf, by which readers skip row groups and files. */
#pragma once

#include "connectors/common/formats/parquet/layout.h"

#define BOUND_MAX_SIZE 68

/* PLAIN values, without the length of a string. Zeroed, it has seen no value. */
struct bounds {
    enum { BOUNDS_EMPTY, BOUNDS_KNOWN, BOUNDS_UNKNOWN } state;
    struct bound {
        uint8_t length;
        bool exact;
        char bytes[BOUND_MAX_SIZE];
    } min, max;
};

struct bounds bounds_of(const struct leaf *leaf, struct str plain_values);
/* Parquet wants a least zero as -0.0 and a greatest as 0.0. A table's log wants values that the file holds. */
struct bounds bounds_for_footer(const struct leaf *leaf, struct bounds bounds);
int64_t count_nans(const struct leaf *leaf, struct str plain_values);
void bounds_merge(const struct leaf *leaf, struct bounds *into, const struct bounds *other);
/* A string is a view of `bound`. */
union parquet_bound bound_value(const struct leaf *leaf, const struct bound *bound);
