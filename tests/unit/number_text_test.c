#include "core/text/number_text.h"
#include "tests/unit/value_rig.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static char room[NUMBER_TEXT_MAX];

static const struct {
    const char *text;
    int64_t want;
} integers[] = {
    {"0", 0},
    {"-0", 0},
    {"+17", 17},
    {"9007199254740993", 9007199254740993},
    {"9223372036854775807", INT64_MAX},
    {"-9223372036854775808", INT64_MIN},
    {"0000000000000000000000042", 42},
    {"9223372036854775808", REFUSED},
    {"-9223372036854775809", REFUSED},
    {"18446744073709551617", REFUSED},
    {"", REFUSED},
    {"-", REFUSED},
    {"1.0", REFUSED},
    {" 1", REFUSED},
    {"--1", REFUSED},
};
TEST_ROWS(parses_integer, integers) {
    int64_t value;
    expect_number(row, int64_parse(bare(integers[row].text), &value) ? value : REFUSED, integers[row].want);
}

START_TEST(prints_integers_as_printf) {
    char want[64];
    ck_assert_str_eq(PUT(room, int64_put, INT64_MIN), "-9223372036854775808");
    for (int i = 0; i < 30000; i++) {
        uint64_t bits = seeded_bits() >> i % 64;
        (void)snprintf(want, sizeof want, "%" PRId64, (int64_t)(i % 3 ? bits : -bits));
        REQUIRE(strcmp(PUT(room, int64_put, (int64_t)(i % 3 ? bits : -bits)), want) == 0, "%s is not %s", room, want);
        (void)snprintf(want, sizeof want, "%0*" PRIu64, i % 21, bits);
        REQUIRE(strcmp(PUT(room, uint64_put_padded, bits, i % 21), want) == 0, "%s is not %s", room, want);
    }
}
END_TEST

static const struct {
    double value;
    const char *want;
} doubles[] = {
    {0.0, "0.0"},
    {-0.0, "-0.0"},
    {2.5, "2.5"},
    {100, "100.0"},
    {1e21, "1.0E21"},
    {1e23, "1.0E23"},
    {1e17, "1.0E17"},
    {-1234567890123456789.0, "-1.23456789012345677E18"},
    {1.234e-4, "1.234E-4"},
    {0.001, "0.001"},
    {-0.05, "-0.05"},
    {9999999, "9999999.0"},
    {1e7, "1.0E7"},
    {1234567.125, "1234567.125"},
    {99999999.99, "9.999999999E7"},
    {0.1 + 0.2, "0.30000000000000004"},
    {DBL_MAX, "1.7976931348623157E308"},
    {DBL_MIN, "2.2250738585072014E-308"},
    {DBL_TRUE_MIN, "4.9E-324"},
    {NAN, "NaN"},
    {-INFINITY, "-Infinity"},
};
TEST_ROWS(spells_double, doubles) { expect_text(row, PUT(room, double_put, doubles[row].value), doubles[row].want); }

/* Spark's CAST from STRING to DOUBLE and to FLOAT, and back. */
static const struct {
    const char *text, *as_double, *as_float;
} casts[] = {
    {" -1e3\t", "-1000.0", "-1000.0"},
    {"1.5d", "1.5", "1.5"},
    {"2147483647", "2.147483647E9", "2.14748365E9"},
    {".1F", "0.1", "0.1"},
    {"5.", "5.0", "5.0"},
    {"0x1.8p1", "3.0", "3.0"},
    {"nan", "NaN", "NaN"},
    {"-NaN", "NaN", "NaN"},
    {"+Inf", "Infinity", "Infinity"},
    {"-infinity", "-Infinity", "-Infinity"},
    {"1e39", "1.0E39", "Infinity"},
    {"1e400", "Infinity", "Infinity"},
    {"-1e-400", "-0.0", "-0.0"},
    {"1e-45", "1.0E-45", "1.4E-45"},
    {"1e99999999999999999999", "Infinity", "Infinity"},
    {"1.00000005960464477539062500001", "1.0000000596046448", "1.0000001"}, /* Rounding twice would give 1.0. */
    {""},
    {"."},
    {"f"},
    {"-"},
    {"1e"},
    {"1e+"},
    {"1,5"},
    {"0x10"},
    {"-nan"},
    {"1 2"},
    {"1dd"},
};
TEST_ROWS(casts_from_string, casts) {
    double wide;
    float narrow;
    expect_text(row, double_parse_cast(bare(casts[row].text), &wide) ? PUT(room, double_put, wide) : NULL,
                casts[row].as_double);
    expect_text(row, float_parse_cast(bare(casts[row].text), &narrow) ? PUT(room, float_put, narrow) : NULL,
                casts[row].as_float);
}

START_TEST(scans_a_prefix) {
    const char *text = "1.5e2,3e]";
    double value;
    ck_assert_ptr_eq(double_scan(text, text + 9, &value), text + 5);
    ck_assert(value == 150);
    ck_assert_ptr_null(double_scan(text + 5, text + 9, &value));
    ck_assert_ptr_eq(double_scan(text + 6, text + 9, &value), text + 7);
}
END_TEST

static int significant_digits(const char *text) {
    int count = 0, up_to_last = 0;
    for (; *text && *text != 'E'; text++) {
        if (is_digit(*text) && (count || *text != '0')) count++;
        if (*text > '0') up_to_last = count;
    }
    return up_to_last;
}

static double library_read(const char *text, bool single) { return single ? strtof(text, NULL) : strtod(text, NULL); }

static void check_shortest(double value, bool single) {
    if (!isfinite(value) || fabs(value) < (single ? 1e-43 : 1e-321)) return; /* Java gives these a second digit. */
    const char *text = single ? PUT(room, float_put, (float)value) : PUT(room, double_put, value);
    REQUIRE(library_read(text, single) == value, "%s does not read back as %a", text, value);
    if (fabs(value) >= (single ? 0x1p24 : 0x1p53) && fabs(value) < 0x1p63) return; /* Java 17 gives these more. */
    char other[64];
    int digits = significant_digits(text);
    (void)snprintf(other, sizeof other, "%.*e", MAX(digits - 2, 0), value);
    REQUIRE(digits <= 2 || library_read(other, single) != value, "%s is shorter than %s", other, text);
    (void)snprintf(other, sizeof other, "%.*e", digits - 1, value);
    REQUIRE(library_read(other, single) != value || strtold(other, NULL) == strtold(text, NULL), "%s is nearer than %s",
            other, text);
}

START_TEST(prints_the_shortest_digits) {
    for (int exponent = -1074; exponent <= 1023; exponent++) {
        double power = ldexp(1, exponent);
        check_shortest(power, false);
        check_shortest(nextafter(power, 0), false);
        check_shortest((float)power, true);
    }
    for (int i = 0; i < 15000; i++) {
        union {
            uint64_t bits;
            double wide;
            float narrow;
        } any = {seeded_bits()};
        check_shortest(any.wide, false);
        check_shortest(any.narrow, true);
        check_shortest((double)seeded_between(1, 1000000) / 100 * 1.2, false);
    }
}
END_TEST

START_TEST(parses_as_strtod) {
    for (int i = 0; i < 50000; i++) {
        char text[128];
        int length = (int)seeded_between(2, i % 50 ? 22 : 100);
        for (int at = 0; at < length; at++)
            text[at] = (char)(i % 3 || seeded_bits() % 2 ? seeded_between('0', '9') : '0');
        text[seeded_between(0, length - 1)] = '.';
        text[length] = '\0';
        if (i % 2)
            (void)snprintf(text + length, 8, "e%d", (int)(i % 7 ? seeded_between(-25, 25) : seeded_between(-330, 310)));
        double wide;
        float narrow;
        REQUIRE(double_parse(bare(text), &wide) && wide == strtod(text, NULL), "%s as a double", text);
        REQUIRE(float_parse(bare(text), &narrow) && narrow == strtof(text, NULL), "%s as a float", text);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, parses_integer);
    tcase_add_test(tests, prints_integers_as_printf);
    tcase_add_test(tests, spells_double);
    tcase_add_test(tests, casts_from_string);
    tcase_add_test(tests, scans_a_prefix);
    tcase_add_test(tests, prints_the_shortest_digits);
    tcase_add_test(tests, parses_as_strtod);
}
