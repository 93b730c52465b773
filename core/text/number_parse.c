/* The parsing half of number_text.h. The C library takes what the exact short cuts cannot; weir sets no locale. */
#include "core/base/memory.h"
#include "core/text/digits.h"
#include "core/text/hex.h"
#include "core/text/number_text.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

static bool is_blank(char byte) { return (uint8_t)byte <= ' ' || byte == 0x7f; }

struct str str_trim_blanks(struct str text) {
    while (text.length && is_blank(text.data[text.length - 1])) text.length--;
    while (text.length && is_blank(*text.data)) text = (struct str){text.data + 1, text.length - 1};
    return text;
}

bool int64_parse(struct str text, int64_t *value) {
    if (text.length == 0) return false;
    const char *at = text.data, *end = at + text.length;
    bool negative = *at == '-';
    at += negative || *at == '+';
    while (end - at > 19 && *at == '0') at++;
    if (at == end || end - at > 19) return false;
    uint64_t magnitude = 0;
    for (; at < end; at++) {
        if (!is_digit(*at)) return false;
        magnitude = magnitude * 10 + (uint64_t)(*at - '0');
    }
    if (magnitude > (uint64_t)INT64_MAX + negative) return false;
    *value = (int64_t)(negative ? -magnitude : magnitude);
    return true;
}

/* digits * 10^exponent, unless there were too many digits to hold. */
struct scanned {
    uint64_t digits;
    int64_t exponent;
    bool negative, too_long;
};

static inline const char *scan_digits(const char *at, const char *end, uint64_t *digits) {
    uint64_t value = *digits;
    for (; at < end && is_digit(*at); at++) value = value * 10 + (uint64_t)(*at - '0');
    *digits = value;
    return at;
}

/* `at` is at an 'e'. Returns `at` itself when no exponent follows. */
static const char *scan_exponent(const char *at, const char *end, struct scanned *number) {
    const char *digit = at + 1;
    bool negative = digit < end && *digit == '-';
    digit += digit < end && (negative || *digit == '+');
    if (digit == end || !is_digit(*digit)) return at;
    int64_t exponent = 0;
    for (; digit < end && is_digit(*digit); digit++)
        if (exponent < INT32_MAX) exponent = exponent * 10 + (*digit - '0');
    number->exponent += negative ? -exponent : exponent;
    return digit;
}

static inline const char *scan(const char *at, const char *end, struct scanned *number) {
    if (at == end) return NULL;
    *number = (struct scanned){.negative = *at == '-'};
    at += number->negative || *at == '+';
    const char *start = at;
    at = scan_digits(at, end, &number->digits);
    ptrdiff_t count = at - start;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = scan_digits(fraction, end, &number->digits);
        number->exponent = fraction - at;
        count += at - fraction;
    }
    if (count == 0) return NULL;
    if (UNLIKELY(count > 19)) {
        for (; start < at && (*start == '0' || *start == '.'); start++) count -= *start == '0';
        number->too_long = count > 19;
    }
    return at < end && (*at | 0x20) == 'e' ? scan_exponent(at, end, number) : at;
}

static double library_parse(const char *start, const char *end, bool single) {
    size_t length = (size_t)(end - start);
    char small[64];
    AUTO_FREE char *large = length < sizeof small ? NULL : mem_alloc(length + 1);
    char *copy = large ? large : small;
    *bytes_put(copy, start, length) = '\0';
    return single ? strtof(copy, NULL) : strtod(copy, NULL);
}

/* digits / 10^places to 63 bits or more, made odd when it is inexact, so that rounding it to a double is right. */
static double divide_exactly(uint64_t digits, int places) {
    int spare = __builtin_clzll(digits), divisor_spare = __builtin_clzll(powers_of_ten[places]);
    uint128_t dividend = (uint128_t)(digits << spare) << 63;
    uint64_t divisor = powers_of_ten[places] << divisor_spare, quotient = (uint64_t)(dividend / divisor);
    quotient |= (uint128_t)quotient * divisor != dividend;
    return ldexp((double)quotient, divisor_spare - spare - 63);
}

const char *double_scan(const char *at, const char *end, double *value) {
    static const double exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                          1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    struct scanned number;
    const char *stop = scan(at, end, &number);
    if (!stop) return NULL;
    double magnitude;
    if (LIKELY(!number.too_long && number.digits <= UINT64_C(1) << 53 && llabs(number.exponent) <= 22)) {
        /* Both operands are exact, so the one operation rounds correctly. */
        double digits = (double)(int64_t)number.digits;
        magnitude =
            number.exponent <= 0 ? digits / exact_powers[-number.exponent] : digits * exact_powers[number.exponent];
    } else if (!number.too_long && number.exponent <= 0 && number.exponent >= -19) {
        magnitude = divide_exactly(number.digits, (int)-number.exponent);
    } else {
        magnitude = fabs(library_parse(at, stop, false));
    }
    *value = number.negative ? -magnitude : magnitude;
    return stop;
}

bool double_parse(struct str text, double *value) {
    return text.length && double_scan(text.data, text.data + text.length, value) == text.data + text.length;
}

bool float_parse(struct str text, float *value) {
    double wide;
    if (!double_parse(text, &wide)) return false;
    /* Rounding twice errs only from a double that lies halfway between two floats. */
    uint64_t bits;
    memcpy(&bits, &wide, sizeof bits);
    bool halfway = (bits & 0x1fffffff) == 0x10000000, subnormal = wide != 0 && fabs(wide) < 0x1p-126;
    *value = (float)(halfway || subnormal ? library_parse(text.data, text.data + text.length, true) : wide);
    return true;
}

/* Java's form, in which the binary exponent is required: 0x1.8p3. */
static bool is_hexadecimal(struct str text) {
    if (text.length < 5 || text.data[0] != '0' || (text.data[1] | 0x20) != 'x') return false;
    const char *start = text.data + 2, *at = start, *end = text.data + text.length;
    ptrdiff_t points = 0;
    for (; at < end && (*at == '.' || hex_digit_value(*at) >= 0); at++) points += *at == '.';
    return at - start > points && points <= 1 && at < end && (*at | 0x20) == 'p' &&
           scan_exponent(at, end, &(struct scanned){0}) == end;
}

static bool parse_plain(struct str text, bool single, double *value) {
    if (!single) return double_parse(text, value);
    float narrow;
    if (!float_parse(text, &narrow)) return false;
    *value = narrow;
    return true;
}

static bool parse_cast(struct str text, bool single, double *value) {
    /* Java's own trimming, which leaves DEL. */
    while (text.length && (uint8_t)text.data[text.length - 1] <= ' ') text.length--;
    while (text.length && (uint8_t)*text.data <= ' ') text = (struct str){text.data + 1, text.length - 1};
    if (text.length == 0) return false;
    if (parse_plain(text, single, value)) return true;

    size_t sign = *text.data == '-' || *text.data == '+';
    struct str rest = {text.data + sign, text.length - sign};
    if (str_is_word(text, "nan") || str_equal(rest, STR("NaN"))) {
        *value = NAN;
        return true;
    }
    if (str_is_word(rest, "inf") || str_is_word(rest, "infinity")) {
        *value = *text.data == '-' ? -INFINITY : INFINITY;
        return true;
    }
    int suffix = text.data[text.length - 1] | 0x20;
    text.length -= suffix == 'd' || suffix == 'f';
    if (!is_hexadecimal((struct str){rest.data, text.length - sign})) return parse_plain(text, single, value);
    *value = library_parse(text.data, text.data + text.length, single);
    return true;
}

bool double_parse_cast(struct str text, double *value) { return parse_cast(text, false, value); }

bool float_parse_cast(struct str text, float *value) {
    double wide;
    if (!parse_cast(text, true, &wide)) return false;
    *value = (float)wide;
    return true;
}
