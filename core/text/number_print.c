/* The printing half of number_text.h. */
#include "core/text/digits.h"
#include "core/text/number_text.h"
#include "core/text/shortest_digits.h"

#include <math.h>

#define ZEROS EVERY_BYTE('0')
#define TEN_TO_8 UINT64_C(100000000)

const char digit_pairs[201] =
    "0001020304050607080910111213141516171819202122232425262728293031323334353637383940414243444546474849"
    "5051525354555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899";

const uint64_t powers_of_ten[20] = {1U,
                                    10U,
                                    100U,
                                    1000U,
                                    10000U,
                                    100000U,
                                    1000000U,
                                    10000000U,
                                    100000000U,
                                    1000000000U,
                                    10000000000U,
                                    100000000000U,
                                    1000000000000U,
                                    10000000000000U,
                                    100000000000000U,
                                    1000000000000000U,
                                    10000000000000000U,
                                    100000000000000000U,
                                    1000000000000000000U,
                                    10000000000000000000U};

static inline char *put_up_to_eight(char *out, uint64_t value) {
    uint64_t digits = eight_digits((uint32_t)value);
    int zeros = __builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    word_store(out, (digits | ZEROS) >> (8 * zeros));
    return out + 8 - zeros;
}

static inline char *put_eight(char *out, uint64_t value) {
    word_store(out, eight_digits((uint32_t)value) | ZEROS);
    return out + 8;
}

char *uint64_put(char *out, uint64_t value) {
    if (value < TEN_TO_8) return put_up_to_eight(out, value);
    uint64_t upper = value / TEN_TO_8;
    out = upper < TEN_TO_8 ? put_up_to_eight(out, upper)
                           : put_eight(put_up_to_eight(out, upper / TEN_TO_8), upper % TEN_TO_8);
    return put_eight(out, value % TEN_TO_8);
}

char *int64_put(char *out, int64_t value) {
    *out = '-';
    return uint64_put(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

char *uint64_put_padded(char *out, uint64_t value, int width) {
    int zeros = width - digit_count(value);
    memset(out, '0', 24);
    return uint64_put(out + MAX(zeros, 0), value);
}

/* Java writes plain digits from 0.001 up to 10^7, else an exponent; there is always a digit after the point. */
static inline char *put_shortest(char *out, struct shortest number) {
    int count = digit_count(number.digits);
    int point = count + number.exponent; /* Digits before the point. */
    uint64_t all = number.digits * powers_of_ten[17 - count], upper = all / TEN_TO_8;
    uint64_t first = upper / TEN_TO_8 + '0';
    uint64_t middle = eight_digits((uint32_t)(upper % TEN_TO_8)), last = eight_digits((uint32_t)(all % TEN_TO_8));
    int middle_count = middle ? 9 - __builtin_clzll(middle) / 8 : 1;
    count = last ? 17 - __builtin_clzll(last) / 8 : middle_count;
    middle |= ZEROS;
    last |= ZEROS;

    if (point <= 0 && point >= -2) {
        bytes_put(out, "0.00", 4);
        out += 2 - point;
        *out = (char)first;
        word_store(out + 1, middle);
        word_store(out + 9, last);
        return out + count;
    }

    bool plain = point >= 1 && point <= 7;
    int whole = plain ? point : 1;
    uint64_t head = first | middle << 8, before = (UINT64_C(1) << (8 * whole)) - 1;
    word_store(out + 2, middle);
    word_store(out + 10, last);
    word_store(out, (head & before) | (uint64_t)'.' << (8 * whole) | (head & ~before) << 8);
    out += 1 + MAX(count, whole + 1);
    if (plain) return out;
    *out++ = 'E';
    return int64_put(out, point - 1);
}

static char *put_special(char *out, double value) {
    if (isnan(value)) return bytes_put(out, "NaN", 3);
    if (signbit(value)) *out++ = '-';
    return value == 0 ? bytes_put(out, "0.0", 3) : bytes_put(out, "Infinity", 8);
}

/*
 * Java 17 does not look for the fewest digits of a whole number that is too large to be exact but fits 63 bits. It
 * rounds off only the digits that are worth no more than a quarter of the gap to the next number.
 */
static inline bool is_large_whole(double value, double exact_below) {
    return fabs(value) >= exact_below && fabs(value) < 0x1p63;
}

static struct shortest large_whole_digits(double value, int significant_bits) {
    int spare_bits = ilogb(value) - significant_bits - 1;
    int dropped = spare_bits > 0 ? digit_count(UINT64_C(1) << spare_bits) - 1 : 0;
    uint64_t unit = powers_of_ten[dropped];
    return (struct shortest){((uint64_t)fabs(value) + unit / 2) / unit, dropped};
}

/* It can have more digits than put_shortest takes, and is always written with an exponent. */
static char *put_large_whole(char *out, struct shortest number) {
    char *end = uint64_put(out + 1, number.digits);
    int exponent = (int)(end - out) - 2 + number.exponent;
    out[0] = out[1];
    out[1] = '.';
    while (end > out + 3 && end[-1] == '0') end--;
    *end++ = 'E';
    return int64_put(end, exponent);
}

char *double_put(char *out, double value) {
    if (UNLIKELY(value == 0 || !isfinite(value))) return put_special(out, value);
    *out = '-';
    if (UNLIKELY(is_large_whole(value, 0x1p53)))
        return put_large_whole(out + (value < 0), large_whole_digits(value, 53));
    return put_shortest(out + (value < 0), double_shortest(value));
}

char *float_put(char *out, float value) {
    if (UNLIKELY(value == 0 || !isfinite(value))) return put_special(out, value);
    *out = '-';
    if (UNLIKELY(is_large_whole(value, 0x1p24)))
        return put_large_whole(out + (value < 0), large_whole_digits(value, 24));
    return put_shortest(out + (value < 0), float_shortest(value));
}
