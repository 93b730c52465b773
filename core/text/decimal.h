/* DECIMAL: an unscaled integer of at most 38 digits and a scale from 0 to 38. Results are exact, then rounded once. */
#pragma once

#include "core/base/str.h"

#define DECIMAL_TEXT_MAX 64

struct decimal {
    int128_t unscaled;
    int scale;
};

enum rounding {
    ROUND_HALF_UP,   /* Ties away from zero: casts, arithmetic and round. */
    ROUND_HALF_EVEN, /* bround */
    ROUND_DOWN,      /* Toward zero. */
    ROUND_FLOOR,
    ROUND_CEILING,
};

/* 10^0 to 10^38. */
extern const int128_t decimal_powers[39];

static inline bool decimal_fits(int128_t unscaled, int precision) {
    return unscaled < decimal_powers[precision] && unscaled > -decimal_powers[precision];
}
/* How many digits it has; 1 for zero. */
int decimal_digits(int128_t unscaled);

enum decimal_parsed { DECIMAL_OK, DECIMAL_MALFORMED, DECIMAL_OVERFLOW };
/* The whole text is [+-]digits[.digits][e[+-]digits], of any length. It is rounded half up to `scale`. */
enum decimal_parsed decimal_parse(struct str text, int precision, int scale, int128_t *unscaled);
/* With all digits of the scale and no exponent: "-0.050". Needs DECIMAL_TEXT_MAX bytes; returns the end of the text. */
char *decimal_put(char *out, struct decimal value);

/* Each of these gives a DECIMAL(precision, scale), unscaled, or returns false when the result does not fit. */

/* `scale` may be negative here, as for round(x, -2): the result then counts hundreds. */
bool decimal_rescale(struct decimal value, int precision, int scale, enum rounding rounding, int128_t *result);
bool decimal_add(struct decimal a, struct decimal b, int precision, int scale, int128_t *result);
bool decimal_subtract(struct decimal a, struct decimal b, int precision, int scale, int128_t *result);
bool decimal_multiply(struct decimal a, struct decimal b, int precision, int scale, int128_t *result);
/* `b` is not zero. */
bool decimal_divide(struct decimal a, struct decimal b, int precision, int scale, int128_t *result);
/* `b` is not zero. The result has the sign of `a`. */
bool decimal_remainder(struct decimal a, struct decimal b, int precision, int scale, int128_t *result);
/* From the double's shortest digits, as Spark does, also for a FLOAT. False for NaN and the infinities too. */
bool decimal_from_double(double value, int precision, int scale, int128_t *result);

/* a div b: the quotient cut toward zero. `b` is not zero. False when it needs more than 38 digits. */
bool decimal_divide_integral(struct decimal a, struct decimal b, int128_t *result);
/* Negative, zero or positive. */
int decimal_compare(struct decimal a, struct decimal b);
/* Correctly rounded. */
double decimal_to_double(struct decimal value);
float decimal_to_float(struct decimal value);

/* Spark's round and bround of a DOUBLE, which round its shortest digits. `scale` may be negative. */
double double_round(double value, int scale, enum rounding rounding);
