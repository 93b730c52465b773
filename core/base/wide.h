/* Unsigned integers of 256 bits: room for the product of two decimals. */
#pragma once

#include "core/base/base.h"

struct wide {
    uint128_t high, low;
};

static inline struct wide wide_of(uint128_t value) { return (struct wide){0, value}; }

static inline int wide_compare(struct wide a, struct wide b) {
    if (a.high != b.high) return a.high < b.high ? -1 : 1;
    return (a.low > b.low) - (a.low < b.low);
}

static inline struct wide wide_add(struct wide a, struct wide b) {
    uint128_t low = a.low + b.low;
    return (struct wide){a.high + b.high + (low < a.low), low};
}

static inline struct wide wide_subtract(struct wide a, struct wide b) {
    return (struct wide){a.high - b.high - (a.low < b.low), a.low - b.low};
}

static inline struct wide wide_product(uint128_t a, uint128_t b) {
    uint128_t a_low = (uint64_t)a, a_high = a >> 64, b_low = (uint64_t)b, b_high = b >> 64;
    uint128_t low = a_low * b_low, first = a_high * b_low + (low >> 64), second = a_low * b_high + (uint64_t)first;
    return (struct wide){a_high * b_high + (first >> 64) + (second >> 64), second << 64 | (uint64_t)low};
}

/* False on overflow. */
static inline bool wide_multiply(struct wide *value, uint128_t factor) {
    struct wide upper = wide_product(value->high, factor);
    *value = wide_product(value->low, factor);
    return !__builtin_add_overflow(value->high, upper.low, &value->high) && upper.high == 0;
}

/* Returns the quotient and leaves the remainder in `rest`. The divisor is not zero. */
struct wide wide_divide(struct wide *rest, struct wide divisor);
