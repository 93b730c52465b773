#include "connectors/common/formats/parquet/bounds.h"

#include "core/data/big_endian.h"
#include "core/text/utf8.h"

#include <math.h>

#define KEPT_PREFIX (BOUND_MAX_SIZE - UTF8_MAX_SIZE)

static inline int64_t integer_at(const char *at, size_t width) {
    int32_t narrow;
    int64_t wide;
    if (width == 1) return *at != 0;
    if (width == sizeof narrow) return memcpy(&narrow, at, sizeof narrow), narrow;
    return memcpy(&wide, at, sizeof wide), wide;
}

static inline double real_at(const char *at, size_t width) {
    float narrow;
    double wide;
    if (width == sizeof narrow) return memcpy(&narrow, at, sizeof narrow), narrow;
    return memcpy(&wide, at, sizeof wide), wide;
}

/* -0.0 comes before 0.0, so that a bound is the value that any reader finds at that end. */
static inline bool real_is_less(double a, double b) { return a < b || (a == b && signbit(a) && !signbit(b)); }

static ALWAYS_INLINE bool is_less(enum physical physical, struct str a, struct str b) {
    switch (physical) {
    case PHYSICAL_FLOAT:
    case PHYSICAL_DOUBLE: return real_is_less(real_at(a.data, a.length), real_at(b.data, b.length));
    case PHYSICAL_FIXED: return a.data[0] != b.data[0] ? (int8_t)a.data[0] < (int8_t)b.data[0] : str_compare(a, b) < 0;
    case PHYSICAL_BYTES:
        if (a.length < 8 || b.length < 8 || memcmp(a.data, b.data, 8) == 0) return str_compare(a, b) < 0;
        return __builtin_bswap64((uint64_t)integer_at(a.data, 8)) < __builtin_bswap64((uint64_t)integer_at(b.data, 8));
    default: return integer_at(a.data, a.length) < integer_at(b.data, b.length);
    }
}

static struct bound shortened(const struct leaf *leaf, struct str value) {
    size_t length = MIN(value.length, KEPT_PREFIX);
    if (leaf->type->id == TYPE_STRING) length = utf8_valid_length((struct str){value.data, length});
    struct bound bound = {.length = (uint8_t)length, .exact = length == value.length};
    bytes_put(bound.bytes, value.data, length);
    return bound;
}

/* Makes a prefix greater than all that start with it. False when nothing is. */
static bool round_up(const struct leaf *leaf, struct bound *bound) {
    char *start = bound->bytes, *end = start + bound->length;
    while (end > start) {
        bool is_text = leaf->type->id == TYPE_STRING;
        char *last = is_text ? start + (utf8_previous(start, end) - start) : end - 1;
        uint32_t code = (uint8_t)*last;
        if (is_text) utf8_decode(last, end, &code);
        if (is_text ? code != 0xd7ff && code != 0x10ffff : code != 0xff) {
            end = is_text ? utf8_encode(last, code + 1) : bytes_put(last, &(uint8_t){(uint8_t)(code + 1)}, 1);
            bound->length = (uint8_t)(end - start);
            return true;
        }
        end = last;
    }
    return false;
}

/* The two zeros compare equal, so a zero bound takes the sign that admits both. */
static void sign_zero(struct bound *bound, bool negative) {
    if (real_at(bound->bytes, bound->length) == 0) bound->bytes[bound->length - 1] = negative ? (char)0x80 : 0;
}

struct extremes {
    struct str min, max;
};

/* Inlined with constants, so that each common type has a loop of its own. */
static ALWAYS_INLINE struct extremes extremes_of(enum physical physical, size_t width, struct str plain_values) {
    size_t prefix = width ? 0 : sizeof(uint32_t);
    struct str min = {plain_values.data + prefix, plain_value(width, plain_values.data).length - prefix}, max = min;
    for (const char *at = plain_values.data, *end = at + plain_values.length; at < end;) {
        struct str value = {at + prefix, plain_value(width, at).length - prefix};
        at = value.data + value.length;
        if (UNLIKELY(is_less(physical, value, min))) min = value;
        if (UNLIKELY(is_less(physical, max, value))) max = value;
    }
    return (struct extremes){min, max};
}

struct bounds bounds_of(const struct leaf *leaf, struct str plain_values) {
    if (!plain_values.length) return (struct bounds){0};
    struct extremes found = leaf->physical == PHYSICAL_BYTES   ? extremes_of(PHYSICAL_BYTES, 0, plain_values)
                            : leaf->physical == PHYSICAL_INT64 ? extremes_of(PHYSICAL_INT64, 8, plain_values)
                                                               : extremes_of(leaf->physical, leaf->width, plain_values);
    struct bounds bounds = {BOUNDS_KNOWN, shortened(leaf, found.min), shortened(leaf, found.max)};
    if (!bounds.max.exact && !round_up(leaf, &bounds.max)) bounds.state = BOUNDS_UNKNOWN;
    return bounds;
}

struct bounds bounds_for_footer(const struct leaf *leaf, struct bounds bounds) {
    if (bounds.state == BOUNDS_KNOWN && leaf->type->layout == LAYOUT_F64) {
        sign_zero(&bounds.min, true);
        sign_zero(&bounds.max, false);
    }
    return bounds;
}

int64_t count_nans(const struct leaf *leaf, struct str plain_values) {
    int64_t count = 0;
    if (leaf->type->layout != LAYOUT_F64) return 0;
    for (size_t at = 0; at < plain_values.length; at += leaf->width)
        count += isnan(real_at(plain_values.data + at, leaf->width)) != 0;
    return count;
}

static struct str bound_str(const struct bound *bound) { return (struct str){bound->bytes, bound->length}; }

void bounds_merge(const struct leaf *leaf, struct bounds *into, const struct bounds *other) {
    if (into->state == BOUNDS_KNOWN && other->state == BOUNDS_KNOWN) {
        if (is_less(leaf->physical, bound_str(&other->min), bound_str(&into->min))) into->min = other->min;
        if (is_less(leaf->physical, bound_str(&into->max), bound_str(&other->max))) into->max = other->max;
    } else if (other->state > into->state) {
        *into = *other;
    }
}

union parquet_bound bound_value(const struct leaf *leaf, const struct bound *bound) {
    union parquet_bound fixed;
    switch (leaf->type->layout) {
    case LAYOUT_STR: return (union parquet_bound){.str = bound_str(bound)};
    case LAYOUT_F64: return (union parquet_bound){.f64 = real_at(bound->bytes, bound->length)};
    case LAYOUT_I128:
        if (leaf->physical != PHYSICAL_FIXED)
            return (union parquet_bound){.i128 = integer_at(bound->bytes, bound->length)};
        big_endian_read(bound_str(bound), &fixed.i128);
        return fixed;
    default: return (union parquet_bound){.i64 = integer_at(bound->bytes, bound->length)};
    }
}
