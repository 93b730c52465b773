/*
 * Numbers from and to text. Parsers need no NUL and read nothing outside their text.
 * A `_put` function needs NUMBER_TEXT_MAX bytes of room, may use all as scratch, and returns the end of its text.
 */
#pragma once

#include "core/base/str.h"

#define NUMBER_TEXT_MAX 48

/* Less the leading and trailing spaces and control characters, which Spark's casts ignore. */
struct str str_trim_blanks(struct str text);

/* The whole text is [+-]digits. False for anything else, and on overflow. */
bool int64_parse(struct str text, int64_t *value);

/* The whole text is [+-]digits[.digits][e[+-]digits]; "1." and ".5" pass. Correctly rounded; too large is infinite. */
bool double_parse(struct str text, double *value);
bool float_parse(struct str text, float *value);
/* Reads the longest such number at `at` and returns its end; NULL when there is none. */
const char *double_scan(const char *at, const char *end, double *value);
/* CAST from STRING: also blanks around it, a final d or f, hexadecimal, and nan, inf and infinity in any case. */
bool double_parse_cast(struct str text, double *value);
bool float_parse_cast(struct str text, float *value);

char *int64_put(char *out, int64_t value);
char *uint64_put(char *out, uint64_t value);
/* At least `width` digits (20 at most), with zeros in front. */
char *uint64_put_padded(char *out, uint64_t value, int width);
/* As Java 17 spells them, mostly in the fewest digits that read back the same: 2.5, 100.0, 1.0E21, 1.234E-4, NaN,
 * -Infinity. */
char *double_put(char *out, double value);
char *float_put(char *out, float value);

/* "00" to "99". */
extern const char digit_pairs[201];
/* Writes exactly two bytes. `value` is below 100. */
static inline char *two_digits_put(char *out, uint32_t value) {
    return bytes_put(out, digit_pairs + (size_t)value * 2, 2);
}

static inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
