#include "core/text/exact_number.h"

#include "core/text/number_text.h"
#include "core/text/shortest_digits.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#define MOST_DIGITS 40
/* Amounts of money have up to this many. */
#define EXACT_DECIMALS 8

/* A number as its digits without zeros at either end, times a power of ten. */
struct digits {
    char text[MOST_DIGITS];
    int64_t count, exponent; /* `count` may be more than `text` holds. */
    bool has_exponent;
};

static struct digits digits_of(struct str text) {
    struct digits digits = {0};
    const char *at = text.data, *end = at + text.length;
    int64_t zeros = 0, power = 0;
    for (bool in_fraction = false; at < end && (*at | 0x20) != 'e'; at++) {
        in_fraction |= *at == '.';
        if (!is_digit(*at)) continue;
        digits.exponent -= in_fraction;
        if (*at == '0') {
            zeros += digits.count > 0;
            continue;
        }
        for (; zeros >= 0; zeros--, digits.count++)
            if (digits.count < MOST_DIGITS) digits.text[digits.count] = (char)(zeros ? '0' : *at);
        zeros = 0;
    }
    digits.has_exponent = at < end;
    if (at < end && !int64_parse((struct str){at + 1, (size_t)(end - at - 1)}, &power)) power = INT32_MAX;
    digits.exponent += zeros + MAX(MIN(power, INT32_MAX), INT32_MIN);
    return digits;
}

static bool has_digits(const struct digits *digits, struct str text) {
    struct digits other = digits_of(text);
    return other.count == digits->count && memcmp(other.text, digits->text, (size_t)other.count) == 0;
}

bool double_keeps_digits(struct str text, double value) {
    if (text.length <= DBL_DIG && isnormal(value)) return true;
    struct digits digits = digits_of(text);
    if (!digits.count) return true;
    if (value == 0 || !isfinite(value) || digits.count > MOST_DIGITS) return false;
    char printed[NUMBER_TEXT_MAX + MOST_DIGITS];
    char *end = uint64_put(printed, double_shortest(value).digits);
    if (has_digits(&digits, (struct str){printed, (size_t)(end - printed)})) return true;
    /* Many programs print a double with more digits than it needs: 0.10000000000000001. That is still the double. */
    if (!digits.has_exponent && digits.exponent >= -EXACT_DECIMALS) return false;
    int length = snprintf(printed, sizeof(printed), "%.*e", (int)digits.count - 1, value);
    return has_digits(&digits, (struct str){printed, (size_t)length});
}

bool decimal_keeps_digits(struct str text, int precision, int scale) {
    struct digits digits = digits_of(text);
    return !digits.count || (-digits.exponent <= scale && digits.count + digits.exponent <= precision - scale);
}
