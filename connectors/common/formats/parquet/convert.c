#include "connectors/common/formats/parquet/convert.h"

#include "core/data/big_endian.h"
#include "core/text/decimal.h"
#include "core/text/hex.h"
#include "core/text/utf8.h"

#include <math.h>

#define JULIAN_DAY_OF_1970 2440588
#define NS_PER_US 1000

static const char out_of_range[] = "is out of range for its declared type";

static bool is_timestamp(const struct type *type) {
    return type->id == TYPE_TIMESTAMP || type->id == TYPE_TIMESTAMP_NTZ;
}

bool counts_nanoseconds(const struct shape *shape) {
    return shape->type && is_timestamp(shape->type) && shape->element->physical == PHYSICAL_INT64 &&
           shape->element->resolution == RESOLUTION_NANOS;
}

bool can_convert(const struct shape *leaf, const struct type *type) {
    const struct type *from = leaf->type;
    bool is_whole = type_is_integer(from) || (from->id == TYPE_DECIMAL && from->scale == 0);
    if (type_is_integer(type)) return is_whole || (type->id == TYPE_BIGINT && counts_nanoseconds(leaf));
    switch (type->id) {
    case TYPE_DOUBLE:
        return from->id == TYPE_DOUBLE || from->id == TYPE_FLOAT || (type_is_integer(from) && from->id != TYPE_BIGINT);
    case TYPE_DECIMAL: return is_whole || (from->id == TYPE_DECIMAL && from->scale <= type->scale);
    case TYPE_STRING:
    case TYPE_BINARY: return from->layout == LAYOUT_STR;
    case TYPE_TIMESTAMP: return is_timestamp(from);
    case TYPE_TIMESTAMP_NTZ: return is_timestamp(from) || from->id == TYPE_DATE;
    case TYPE_INTERVAL_TIME: return from->id == TYPE_BIGINT;
    case TYPE_INTERVAL_MONTH: return from->id == TYPE_INT;
    default: return from->id == type->id;
    }
}

struct conversion {
    const struct shape *leaf;
    const struct element *element;
    const struct legacy_calendar *legacy; /* NULL unless the leaf's values are to be rebased. */
    struct arena *arena;
    union {
        const int64_t *numbers;
        const struct str *strings;
    };
    struct column *column;
    int64_t least, most; /* The range of an integer column. */
};

/* Each of these sets a slot from raw value `index`, and returns NULL or what is wrong with the value. */
typedef const char *converter(const struct conversion *, size_t index, uint32_t slot);

static inline const char *keep_number(const struct conversion *c, size_t index, uint32_t slot) {
    memcpy(&c->column->i64[slot], &c->numbers[index], sizeof(int64_t));
    return NULL;
}

/* False when it needs more than 128 bits. */
static inline bool get_integer(const struct conversion *c, size_t index, int128_t *value) {
    if (c->element->physical >= PHYSICAL_BYTES) return big_endian_read(c->strings[index], value);
    int64_t raw = c->numbers[index];
    *value = raw;
    if (c->element->is_unsigned) *value = c->element->physical == PHYSICAL_INT32 ? (uint32_t)raw : (uint64_t)raw;
    return true;
}

static inline const char *to_integer(const struct conversion *c, size_t index, uint32_t slot) {
    int128_t value;
    if (!get_integer(c, index, &value) || value < c->least || value > c->most) return out_of_range;
    c->column->i64[slot] = (int64_t)value;
    return NULL;
}

static inline const char *to_decimal(const struct conversion *c, size_t index, uint32_t slot) {
    const struct type *type = c->column->type;
    int digits = type->scale - (c->leaf->type->id == TYPE_DECIMAL ? c->leaf->type->scale : 0);
    int128_t value;
    if (!get_integer(c, index, &value) || !decimal_fits(value, type->precision - digits)) return out_of_range;
    c->column->i128[slot] = value * decimal_powers[digits];
    return NULL;
}

static double half_to_double(struct str bytes) {
    unsigned bits = (uint8_t)bytes.data[0] | (unsigned)(uint8_t)bytes.data[1] << 8;
    unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(fraction + 1024, (int)exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static inline const char *to_real(const struct conversion *c, size_t index, uint32_t slot) {
    float single;
    int128_t whole;
    if (c->element->physical == PHYSICAL_FLOAT) {
        memcpy(&single, &c->numbers[index], sizeof single);
        c->column->f64[slot] = single;
    } else if (c->element->physical == PHYSICAL_FIXED) {
        c->column->f64[slot] = half_to_double(c->strings[index]);
    } else {
        get_integer(c, index, &whole);
        c->column->f64[slot] = (double)(int64_t)whole;
    }
    return NULL;
}

static int64_t int96_to_us(struct str bytes) {
    int64_t nanoseconds;
    int32_t day;
    memcpy(&nanoseconds, bytes.data, sizeof nanoseconds);
    memcpy(&day, bytes.data + sizeof nanoseconds, sizeof day);
    /* Spark's own sum wraps for the last years of the range, so this one must too. */
    return (int64_t)(((uint64_t)day - JULIAN_DAY_OF_1970) * US_PER_DAY + (uint64_t)floor_div(nanoseconds, NS_PER_US));
}

static inline const char *to_time(const struct conversion *c, size_t index, uint32_t slot) {
    int64_t *out = &c->column->i64[slot];
    if (c->leaf->type->id == TYPE_DATE) {
        *out = c->legacy ? legacy_date_rebase(c->numbers[index]) : c->numbers[index];
        return c->column->type->id != TYPE_DATE && __builtin_mul_overflow(*out, US_PER_DAY, out) ? out_of_range : NULL;
    }
    if (c->element->physical == PHYSICAL_INT96) {
        *out = int96_to_us(c->strings[index]);
    } else {
        *out = c->numbers[index];
        if (c->element->resolution == RESOLUTION_NANOS) *out = floor_div(*out, NS_PER_US);
        if (c->element->resolution == RESOLUTION_MILLIS && __builtin_mul_overflow(*out, US_PER_MS, out))
            return out_of_range;
    }
    return !c->legacy || legacy_timestamp_rebase(c->legacy, out) ? NULL : "is " LEGACY_ZONE_UNKNOWN;
}

static bool is_legacy(const struct shape *leaf, const struct legacy_calendar *calendar) {
    if (leaf->element->physical == PHYSICAL_INT96) return calendar->has_int96;
    return calendar->has_datetimes && leaf->type->id != TYPE_TIMESTAMP_NTZ;
}

static inline const char *to_binary(const struct conversion *c, size_t index, uint32_t slot) {
    c->column->str[slot] = c->strings[index];
    return NULL;
}

static inline const char *to_string(const struct conversion *c, size_t index, uint32_t slot) {
    c->column->str[slot] = c->strings[index];
    return utf8_is_valid(c->strings[index]) ? NULL : "is not UTF-8; declare it as BINARY";
}

static inline const char *to_uuid(const struct conversion *c, size_t index, uint32_t slot) {
    char *text = arena_alloc(c->arena, UUID_TEXT_LENGTH);
    hex_encode_uuid(text, c->strings[index].data);
    c->column->str[slot] = (struct str){text, UUID_TEXT_LENGTH};
    return NULL;
}

/* Inlined, so that each converter gets a loop of its own. */
static ALWAYS_INLINE const char **convert_each(const struct conversion *c, uint32_t count, converter *convert) {
    const char **problems = NULL;
    const uint8_t *valid = c->column->valid;
    size_t index = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        const char *problem = valid[slot] ? convert(c, index++, slot) : NULL;
        if (LIKELY(!problem)) continue;
        if (!problems) problems = ARENA_ARRAY(c->arena, const char *, count);
        problems[slot] = problem;
        column_set_null(c->column, slot);
    }
    return problems;
}

const char **convert_values(const struct shape *leaf, const struct legacy_calendar *calendar, struct arena *arena,
                            const void *raw, struct column *column, uint32_t count) {
    enum type_id id = column->type->id;
    int64_t most = id == TYPE_TINYINT    ? INT8_MAX
                   : id == TYPE_SMALLINT ? INT16_MAX
                   : id == TYPE_INT      ? INT32_MAX
                                         : INT64_MAX;
    const struct conversion c = {
        leaf, leaf->element, is_legacy(leaf, calendar) ? calendar : NULL, arena, {raw}, column, -most - 1, most};
    bool is_as_stored = id == leaf->type->id && (id == TYPE_BIGINT || id == TYPE_DOUBLE) && !leaf->element->is_unsigned;
    if (is_as_stored && count && !memchr(column->valid, 0, count)) {
        memcpy(column->values, raw, count * sizeof(int64_t));
        return NULL;
    }
    switch (id) {
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return leaf->type->id == TYPE_DOUBLE ? convert_each(&c, count, keep_number) : convert_each(&c, count, to_real);
    case TYPE_DECIMAL: return convert_each(&c, count, to_decimal);
    case TYPE_BINARY: return convert_each(&c, count, to_binary);
    case TYPE_STRING:
        if (leaf->element->physical == PHYSICAL_FIXED && leaf->type->id == TYPE_STRING)
            return convert_each(&c, count, to_uuid);
        return convert_each(&c, count, to_string);
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ: return convert_each(&c, count, to_time);
    default: return convert_each(&c, count, to_integer);
    }
}
