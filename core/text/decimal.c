#include "core/text/decimal.h"

#include "core/base/wide.h"
#include "core/text/digits.h"
#include "core/text/number_text.h"
#include "core/text/shortest_digits.h"

#include <math.h>

#define MAX_DIGITS 38
#define TEN_TO_19 UINT64_C(10000000000000000000)
#define TEN_POWERS(first)                                                                                              \
    (first), (first)*10, (first)*100, (first)*1000, (first)*10000, (first)*100000, (first)*1000000, (first)*10000000,  \
        (first)*100000000, (first)*1000000000

const int128_t decimal_powers[39] = {
    TEN_POWERS((int128_t)1),
    TEN_POWERS((int128_t)10000000000),
    TEN_POWERS((int128_t)TEN_TO_19 * 10),
    (int128_t)TEN_TO_19 * 100000000000,
    (int128_t)TEN_TO_19 * 1000000000000,
    (int128_t)TEN_TO_19 * 10000000000000,
    (int128_t)TEN_TO_19 * 100000000000000,
    (int128_t)TEN_TO_19 * 1000000000000000,
    (int128_t)TEN_TO_19 * 10000000000000000,
    (int128_t)TEN_TO_19 * 100000000000000000,
    (int128_t)TEN_TO_19 * 1000000000000000000,
    (int128_t)TEN_TO_19 *TEN_TO_19,
};

/* A result before it is rounded. Its scale may be anything. */
struct exact {
    struct wide magnitude;
    bool negative;
    int64_t scale;
};

static uint128_t magnitude_of(int128_t value) { return value < 0 ? -(uint128_t)value : (uint128_t)value; }

/* `scale` is at least the value's own. */
static struct exact exact_of(struct decimal value, int scale) {
    return (struct exact){wide_product(magnitude_of(value.unscaled), (uint128_t)decimal_powers[scale - value.scale]),
                          value.unscaled < 0, scale};
}

int decimal_digits(int128_t unscaled) {
    uint128_t magnitude = magnitude_of(unscaled);
    if (magnitude <= UINT64_MAX) return digit_count((uint64_t)magnitude);
    int digits = 20;
    while (digits <= MAX_DIGITS && magnitude >= (uint128_t)decimal_powers[digits]) digits++;
    return digits;
}

/* False on overflow. */
static bool add_zeros(struct wide *value, int64_t count) {
    for (; count > 0 && (value->high || value->low); count -= MAX_DIGITS)
        if (!wide_multiply(value, (uint128_t)decimal_powers[MIN(count, MAX_DIGITS)])) return false;
    return true;
}

static struct wide divide_rounding(struct wide rest, struct wide divisor, bool negative, enum rounding rounding) {
    struct wide quotient = wide_divide(&rest, divisor);
    if (!rest.high && !rest.low) return quotient;
    int from_half = wide_compare(rest, wide_subtract(divisor, rest));
    bool away = false;
    switch (rounding) {
    case ROUND_HALF_UP: away = from_half >= 0; break;
    case ROUND_HALF_EVEN: away = from_half > 0 || (from_half == 0 && (quotient.low & 1)); break;
    case ROUND_DOWN: break;
    case ROUND_FLOOR: away = negative; break;
    case ROUND_CEILING: away = !negative; break;
    }
    return wide_add(quotient, wide_of(away));
}

static bool narrow(struct wide magnitude, bool negative, int precision, int128_t *result) {
    if (magnitude.high || magnitude.low >= (uint128_t)decimal_powers[precision]) return false;
    *result = negative ? -(int128_t)magnitude.low : (int128_t)magnitude.low;
    return true;
}

static bool round_exact(struct exact value, int precision, int scale, enum rounding rounding, int128_t *result) {
    if (value.scale <= scale)
        return add_zeros(&value.magnitude, scale - value.scale) &&
               narrow(value.magnitude, value.negative, precision, result);
    /* 10^77 is more than twice any magnitude, so larger divisors would round the same. */
    struct wide divisor = wide_of(1);
    add_zeros(&divisor, MIN(value.scale - scale, 77));
    return narrow(divide_rounding(value.magnitude, divisor, value.negative, rounding), value.negative, precision,
                  result);
}

bool decimal_rescale(struct decimal value, int precision, int scale, enum rounding rounding, int128_t *result) {
    if (scale < value.scale || scale > precision)
        return round_exact(exact_of(value, value.scale), precision, scale, rounding, result);
    if (!decimal_fits(value.unscaled, precision - (scale - value.scale))) return false;
    *result = value.unscaled * decimal_powers[scale - value.scale];
    return true;
}

static bool is_small(struct decimal value) { return value.unscaled == (int64_t)value.unscaled; }

/* Puts small numbers on their common scale in 128 bits, with room for a sum. */
static bool align_small(struct decimal *a, struct decimal *b) {
    struct decimal *coarse = a->scale < b->scale ? a : b;
    int zeros = MAX(a->scale, b->scale) - coarse->scale;
    if (zeros > 18 || !is_small(*a) || !is_small(*b)) return false;
    *coarse = (struct decimal){coarse->unscaled * decimal_powers[zeros], coarse->scale + zeros};
    return true;
}

static struct exact exact_sum(struct decimal a, struct decimal b) {
    int scale = MAX(a.scale, b.scale);
    struct exact x = exact_of(a, scale), y = exact_of(b, scale);
    if (x.negative == y.negative) return (struct exact){wide_add(x.magnitude, y.magnitude), x.negative, scale};
    if (wide_compare(x.magnitude, y.magnitude) >= 0)
        return (struct exact){wide_subtract(x.magnitude, y.magnitude), x.negative, scale};
    return (struct exact){wide_subtract(y.magnitude, x.magnitude), y.negative, scale};
}

bool decimal_add(struct decimal a, struct decimal b, int precision, int scale, int128_t *result) {
    if (align_small(&a, &b))
        return decimal_rescale((struct decimal){a.unscaled + b.unscaled, a.scale}, precision, scale, ROUND_HALF_UP,
                               result);
    return round_exact(exact_sum(a, b), precision, scale, ROUND_HALF_UP, result);
}

bool decimal_subtract(struct decimal a, struct decimal b, int precision, int scale, int128_t *result) {
    return decimal_add(a, (struct decimal){-b.unscaled, b.scale}, precision, scale, result);
}

bool decimal_multiply(struct decimal a, struct decimal b, int precision, int scale, int128_t *result) {
    if (is_small(a) && is_small(b))
        return decimal_rescale((struct decimal){a.unscaled * b.unscaled, a.scale + b.scale}, precision, scale,
                               ROUND_HALF_UP, result);
    struct exact product = {wide_product(magnitude_of(a.unscaled), magnitude_of(b.unscaled)),
                            (a.unscaled < 0) != (b.unscaled < 0), a.scale + b.scale};
    return round_exact(product, precision, scale, ROUND_HALF_UP, result);
}

static bool divide(struct decimal a, struct decimal b, int precision, int scale, enum rounding rounding,
                   int128_t *result) {
    struct wide dividend = wide_of(magnitude_of(a.unscaled)), divisor = wide_of(magnitude_of(b.unscaled));
    int zeros = scale + b.scale - a.scale;
    /* A dividend beyond 256 bits would give a quotient beyond 38 digits. */
    if (!add_zeros(&dividend, zeros)) return false;
    add_zeros(&divisor, -zeros);
    bool negative = (a.unscaled < 0) != (b.unscaled < 0);
    return narrow(divide_rounding(dividend, divisor, negative, rounding), negative, precision, result);
}

bool decimal_divide(struct decimal a, struct decimal b, int precision, int scale, int128_t *result) {
    return divide(a, b, precision, scale, ROUND_HALF_UP, result);
}

bool decimal_divide_integral(struct decimal a, struct decimal b, int128_t *result) {
    return divide(a, b, MAX_DIGITS, 0, ROUND_DOWN, result);
}

bool decimal_remainder(struct decimal a, struct decimal b, int precision, int scale, int128_t *result) {
    int common = MAX(a.scale, b.scale);
    struct exact rest = exact_of(a, common);
    wide_divide(&rest.magnitude, exact_of(b, common).magnitude);
    return round_exact(rest, precision, scale, ROUND_HALF_UP, result);
}

int decimal_compare(struct decimal a, struct decimal b) {
    if (a.scale == b.scale || align_small(&a, &b)) return (a.unscaled > b.unscaled) - (a.unscaled < b.unscaled);
    struct exact difference = exact_sum(a, (struct decimal){-b.unscaled, b.scale});
    if (!difference.magnitude.high && !difference.magnitude.low) return 0;
    return difference.negative ? -1 : 1;
}

static struct exact exact_of_double(double value) {
    if (value == 0) return (struct exact){0};
    struct shortest number = double_shortest(value);
    return (struct exact){wide_of(number.digits), value < 0, -number.exponent};
}

bool decimal_from_double(double value, int precision, int scale, int128_t *result) {
    return isfinite(value) && round_exact(exact_of_double(value), precision, scale, ROUND_HALF_UP, result);
}

/* "1234e-2", for the parsers of doubles to round. */
static struct str exponent_text(char text[DECIMAL_TEXT_MAX + NUMBER_TEXT_MAX], struct decimal value) {
    char *end = decimal_put(text, (struct decimal){value.unscaled, 0});
    *end++ = 'e';
    return (struct str){text, (size_t)(int64_put(end, -(int64_t)value.scale) - text)};
}

double decimal_to_double(struct decimal value) {
    if (decimal_fits(value.unscaled, 15) && value.scale >= 0 && value.scale <= 18)
        return (double)(int64_t)value.unscaled / (double)(int64_t)powers_of_ten[value.scale];
    char text[DECIMAL_TEXT_MAX + NUMBER_TEXT_MAX];
    double result = 0;
    double_parse(exponent_text(text, value), &result);
    return result;
}

float decimal_to_float(struct decimal value) {
    char text[DECIMAL_TEXT_MAX + NUMBER_TEXT_MAX];
    float result = 0;
    float_parse(exponent_text(text, value), &result);
    return result;
}

double double_round(double value, int scale, enum rounding rounding) {
    if (!isfinite(value)) return value;
    struct exact digits = exact_of_double(value);
    if (digits.scale <= scale) return value + 0.0; /* Java's BigDecimal has no -0.0. */
    struct decimal rounded = {0, scale};
    round_exact(digits, MAX_DIGITS, scale, rounding, &rounded.unscaled);
    return decimal_to_double(rounded);
}

static bool parse_exponent(struct str text, int64_t *exponent) {
    return int64_parse(text, exponent) && *exponent == (int32_t)*exponent;
}

enum decimal_parsed decimal_parse(struct str text, int precision, int scale, int128_t *unscaled) {
    if (text.length == 0) return DECIMAL_MALFORMED;
    const char *start = text.data, *end = start + text.length, *point = NULL;
    bool negative = *start == '-';
    start += negative || *start == '+';
    const char *stop = start;
    for (; stop < end && (is_digit(*stop) || (*stop == '.' && !point)); stop++)
        if (*stop == '.') point = stop;
    if (stop - start == (point != NULL)) return DECIMAL_MALFORMED;
    int64_t exponent = 0;
    if (stop < end &&
        ((*stop | 0x20) != 'e' || !parse_exponent((struct str){stop + 1, (size_t)(end - stop - 1)}, &exponent)))
        return DECIMAL_MALFORMED;

    /* The digits that the scale keeps; the one after them decides the rounding. */
    int64_t wanted = (point ? point : stop) - start + exponent + scale;
    int128_t value = 0;
    for (const char *at = start; at < stop && wanted >= 0; at++) {
        if (at == point) continue;
        if (wanted-- == 0)
            value += *at >= '5';
        else if (value >= decimal_powers[MAX_DIGITS - 1])
            return DECIMAL_OVERFLOW;
        else
            value = value * 10 + (*at - '0');
    }
    int zeros = value ? (int)MIN(MAX(wanted, 0), MAX_DIGITS) : 0;
    if (zeros > precision || !decimal_fits(value, precision - zeros)) return DECIMAL_OVERFLOW;
    *unscaled = (negative ? -value : value) * decimal_powers[zeros];
    return DECIMAL_OK;
}

char *decimal_put(char *out, struct decimal value) {
    char digits[20 + NUMBER_TEXT_MAX], *end;
    uint128_t magnitude = magnitude_of(value.unscaled);
    if (magnitude <= UINT64_MAX)
        end = uint64_put(digits, (uint64_t)magnitude);
    else
        end = uint64_put_padded(uint64_put(digits, (uint64_t)(magnitude / TEN_TO_19)),
                                (uint64_t)(magnitude % TEN_TO_19), 19);

    size_t count = (size_t)(end - digits), scale = (size_t)value.scale, fraction = MIN(count, scale);
    if (value.unscaled < 0) *out++ = '-';
    if (count == fraction) *out++ = '0';
    out = bytes_put(out, digits, count - fraction);
    if (scale == 0) return out;
    *out++ = '.';
    for (size_t i = fraction; i < scale; i++) *out++ = '0';
    return bytes_put(out, end - fraction, fraction);
}
