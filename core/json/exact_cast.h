/* Conversions that change no value: 10.0 converts to a BIGINT, and 10.75 does not. */
#pragma once

#include "core/data/column.h"
#include "core/time/time_zone.h"

struct exactness {
    const struct time_zone *zone; /* In which a DATE is its midnight. */
    bool floats_are_digits;       /* Readers get a FLOAT as its shortest digits, so it holds 0.1. */
    bool doubles_as_printed;      /* A DOUBLE is the digits that weir prints, which beyond 1e16 are not the fewest. */
};

/* Whether every value of `from` is also one of `to`. Neither is nested. */
bool type_holds_all(const struct type *to, const struct type *from);
/*
 * Whether any value of `from` is one of `to`; for nested types, whether both are ARRAYs, MAPs or STRUCTs. A STRING
 * holds a value as its JSON text.
 */
bool type_holds_some(const struct type *to, const struct type *from);

/* Converts a slot that is not null into that slot of `to`, which is not nested. False if the value would change. */
bool value_convert_exactly(struct arena *arena, struct exactness exactness, struct column *to,
                           const struct column *from, uint32_t slot);
