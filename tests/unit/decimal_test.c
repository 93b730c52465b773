#include "core/base/wide.h"
#include "core/text/decimal.h"
#include "tests/unit/value_rig.h"

#include <math.h>
#include <stdlib.h>

#define NINES "99999999999999999999999999999999999999"

static char room[DECIMAL_TEXT_MAX];

static const char *text_of(int128_t unscaled, int scale) {
    return PUT(room, decimal_put, (struct decimal){unscaled, scale});
}

static struct decimal number(const char *text) {
    const char *point = strchr(text, '.');
    struct decimal value = {0, point ? (int)strlen(point + 1) : 0};
    REQUIRE(decimal_parse(bare(text), 38, value.scale, &value.unscaled) == DECIMAL_OK, "%s does not parse", text);
    return value;
}

static const struct {
    const char *text;
    int precision, scale;
    const char *want;
} parses[] = {
    {"12.345", 10, 2, "12.35"},
    {"-0.005", 10, 2, "-0.01"},
    {"-0.004", 10, 2, "0.00"},
    {"+1.5e2", 6, 1, "150.0"},
    {".5", 1, 0, "1"},
    {"5e-2", 1, 0, "0"},
    {"5.", 1, 0, "5"},
    {"1e-999999", 5, 2, "0.00"},
    {NINES, 38, 0, NINES},
    {"0." NINES NINES, 38, 2, "1.00"},
    {"0." NINES, 38, 38, "0." NINES},
    {NINES NINES "e-74", 5, 1, "100.0"},
    {"99999999.995", 10, 2, "overflow"},
    {NINES ".5", 38, 0, "overflow"},
    {"1e38", 38, 0, "overflow"},
    {"1e999999", 38, 0, "overflow"},
    {NINES NINES, 38, 0, "overflow"},
    {"", 5, 0, "malformed"},
    {".", 5, 0, "malformed"},
    {"-", 5, 0, "malformed"},
    {"1e", 5, 0, "malformed"},
    {"1.2.3", 5, 0, "malformed"},
    {"NaN", 5, 0, "malformed"},
};
TEST_ROWS(parses_text, parses) {
    int128_t value;
    enum decimal_parsed outcome =
        decimal_parse(bare(parses[row].text), parses[row].precision, parses[row].scale, &value);
    const char *failure = outcome == DECIMAL_OVERFLOW ? "overflow" : "malformed";
    expect_text(row, outcome == DECIMAL_OK ? text_of(value, parses[row].scale) : failure, parses[row].want);
}

static const struct {
    const char *text;
    int scale;
    int want[5]; /* By enum rounding. */
} roundings[] = {
    {"2.5", 0, {3, 2, 2, 2, 3}},    {"-2.5", 0, {-3, -2, -2, -3, -2}},     {"3.5", 0, {4, 4, 3, 3, 4}},
    {"2.501", 0, {3, 3, 2, 2, 3}},  {"-2.0", 0, {-2, -2, -2, -2, -2}},     {"1250", -2, {13, 12, 12, 12, 13}},
    {"0.1", -500, {0, 0, 0, 0, 1}}, {"1.5", 2, {150, 150, 150, 150, 150}},
};
TEST_ROWS(rounds, roundings) {
    for (enum rounding rounding = ROUND_HALF_UP; rounding <= ROUND_CEILING; rounding++) {
        int128_t result;
        ck_assert(decimal_rescale(number(roundings[row].text), 10, roundings[row].scale, rounding, &result));
        expect_number(row, (int64_t)result, roundings[row].want[rounding]);
    }
}

static const struct {
    bool (*operation)(struct decimal, struct decimal, int, int, int128_t *);
    const char *a, *b;
    int precision, scale;
    const char *want;
} sums[] = {
    {decimal_add, NINES, "1", 38, 0, NULL},
    {decimal_subtract, NINES, "-" NINES, 38, 0, NULL},
    {decimal_multiply, NINES, NINES, 38, 0, NULL},
    {decimal_divide, NINES, "0." NINES, 38, 38, NULL},
    {decimal_remainder, NINES, "0.00000000000000000000000000000000000007", 38, 38,
     "0.00000000000000000000000000000000000002"},
    /* From here on, the types and answers are Spark's. */
    {decimal_add, "-4759262534962559775.545174129341330762", "0.005321921564464093", 38, 17,
     "-4759262534962559775.53985220777686667"},
    {decimal_subtract, "-6634201843999.000672690744590417", "69929891965989726850.074325084248783643", 38, 17,
     "-69929898600191570849.07499777499337406"},
    {decimal_multiply, "325791415534871.283338971943682394", "-0.000007934180771530", 38, 6, "-2584887984.666316"},
    {decimal_divide, "32236399460508.441627513797751636", "-0.000000000520803309", 38, 6,
     "-61897455149441920361365.825638"},
    {decimal_remainder, "-801345409363.431771916069907274", "70765290.724579851878596593", 38, 18,
     "-70022489.014109094720684735"},
    {decimal_multiply, "-4974328.12", "0.6989", 16, 6, "-3476557.923068"},
    {decimal_divide, "6538266.80", "-0.7949", 20, 8, "-8225269.59365958"},
    {decimal_remainder, "-5031789.95", "0.0105", 5, 4, "-0.0050"},
    {decimal_add, "-0.0000000071762462277417478155117927902", "-165254145158820074.65", 38, 19,
     "-165254145158820074.6500000071762462277"},
    {decimal_subtract, "0.0000000000000000000000000004638441868", "502346463823488.40", 38, 19,
     "-502346463823488.4000000000000000000"},
    {decimal_multiply, "0.0000293630957705896728312048050686293", "-3678191063544.89", 38, 18,
     "-108003076.461395690102268028"},
    {decimal_divide, "0.0016146108350328673948570175470108296", "-0.93", 38, 35,
     "-0.00173614068283104020952367478173207"},
    {decimal_remainder, "-0.0000000000098110077117899802732506680", "-9412.67", 38, 37,
     "-0.0000000000098110077117899802732506680"},
    {decimal_multiply, "-937189876444979.46272", "-146656.2291574020", 38, 6, "137444733283912174917.153940"},
    {decimal_divide, "-754593.62217", "-0.0000000090", 38, 6, "83843735796666.666667"},
    {decimal_remainder, "306972097411348509496.45262", "5644649166911925298.4956997436", 35, 10,
     "2161042398104543377.6848338456"},
};
TEST_ROWS(computes, sums) {
    int128_t result;
    bool fits =
        sums[row].operation(number(sums[row].a), number(sums[row].b), sums[row].precision, sums[row].scale, &result);
    expect_text(row, fits ? text_of(result, sums[row].scale) : NULL, sums[row].want);
}

START_TEST(compares_across_scales) {
    ck_assert_int_eq(decimal_compare(number("1.50"), number("1.5")), 0);
    ck_assert_int_eq(decimal_compare(number("-1"), number("-1.0000000000000000000000000000000000000")), 0);
    ck_assert_int_gt(decimal_compare(number(NINES), number("0." NINES)), 0);
    ck_assert_int_lt(decimal_compare(number("-1"), number("-0." NINES)), 0);
    int128_t quotient;
    ck_assert(decimal_divide_integral(number("-7.9"), number("2.00"), &quotient) && quotient == -3);
}
END_TEST

START_TEST(rounds_the_digits_of_doubles) {
    int128_t result;
    ck_assert(decimal_from_double(1.005, 10, 2, &result) && result == 101); /* In binary it is just below 1.005. */
    ck_assert(decimal_from_double(1e-300, 38, 38, &result) && result == 0);
    ck_assert(!decimal_from_double(1e300, 38, 0, &result) && !decimal_from_double(NAN, 38, 0, &result));
    ck_assert(double_round(1.005, 2, ROUND_HALF_UP) == 1.01);
    ck_assert(double_round(25, -1, ROUND_HALF_EVEN) == 20);
    ck_assert(double_round(1e300, 2, ROUND_HALF_UP) == 1e300);
    ck_assert(!signbit(double_round(-0.001, 1, ROUND_HALF_UP)));
}
END_TEST

static uint128_t any_bits(void) {
    uint128_t bits = (uint128_t)seeded_bits() << 64;
    bits |= seeded_bits();
    return (seeded_bits() % 8 ? bits : ~(uint128_t)0) >> seeded_bits() % 128;
}

START_TEST(text_round_trips) {
    for (int i = 0; i < 20000; i++) {
        struct decimal value = {(int128_t)(any_bits() % (uint128_t)decimal_powers[38]) * (i % 2 ? -1 : 1), i % 39};
        const char *text = text_of(value.unscaled, value.scale);
        REQUIRE(number(text).unscaled == value.unscaled, "%s", text);
        REQUIRE(decimal_to_double(value) == strtod(text, NULL) && decimal_to_float(value) == strtof(text, NULL), "%s",
                text);
        REQUIRE(decimal_digits(value.unscaled) == (int)strlen(text_of(value.unscaled, 0)) - (value.unscaled < 0), "%s",
                text);
    }
}
END_TEST

START_TEST(wide_division_undoes_multiplication) {
    for (int i = 0; i < 50000; i++) {
        struct wide divisor = {i % 2 ? any_bits() >> 1 : 0, any_bits() | 1}, total = divisor;
        uint128_t quotient = any_bits();
        struct wide rest = i % 3 ? wide_subtract(divisor, wide_of(1)) : wide_of(0);
        if (!wide_multiply(&total, quotient) || total.high >> 127) continue;
        total = wide_add(total, rest);
        REQUIRE(wide_compare(wide_divide(&total, divisor), wide_of(quotient)) == 0 && wide_compare(total, rest) == 0,
                "round %d", i);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, parses_text);
    tcase_add_test(tests, rounds);
    tcase_add_test(tests, computes);
    tcase_add_test(tests, compares_across_scales);
    tcase_add_test(tests, rounds_the_digits_of_doubles);
    tcase_add_test(tests, text_round_trips);
    tcase_add_test(tests, wide_division_undoes_multiplication);
}
