/* The SIMD scanners against their scalar twins. */
#include "core/text/text_scan.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define LENGTH 100

static void fill(char *text, unsigned *seed) {
    static const char odd[] = "\"'\\,\n\r\x1f \x7f\x80\xff/:a";
    int rarity = 1 + rand_r(seed) % 60;
    for (int i = 0; i < LENGTH; i++)
        text[i] = (char)(rand_r(seed) % rarity ? '0' + rand_r(seed) % 10 : odd[(size_t)rand_r(seed) % sizeof(odd)]);
    memset(text + LENGTH, '\n', 64);
}

static bool twins_agree(const char *at, const char *end, const char *other) {
    return scan_any(at, '\n', '\r', '"', ',') == scan_any_scalar(at, '\n', '\r', '"', ',') &&
           scan_until(at, end, ',') == scan_until_scalar(at, end, ',') &&
           scan_string(at, '"', true) == scan_string_scalar(at, '"', true) &&
           scan_string(at, '\'', false) == scan_string_scalar(at, '\'', false) &&
           scan_places(at, '"') == scan_places_scalar(at, '"') && scan_digits(at) == scan_digits_scalar(at) &&
           scan_same(at, other) == scan_same_scalar(at, other);
}

static bool number_is_right(const char *at) {
    unsigned count = scan_digits(at);
    uint64_t value = 0;
    for (unsigned i = 0; i < count; i++) value = value * 10 + (uint64_t)(at[i] - '0');
    return !count || scan_number(at, count) == value;
}

START_TEST(scanners_agree) {
    for (unsigned round = 0; round < 1000; round++) {
        unsigned seed = round;
        char text[LENGTH + 64], other[LENGTH + 64];
        fill(text, &seed);
        memcpy(other, text, sizeof(text));
        other[rand_r(&seed) % LENGTH] ^= 1;
        int at = 0;
        while (at <= LENGTH && twins_agree(text + at, text + MIN(at + (int)round % 40, LENGTH), other + at) &&
               number_is_right(text + at))
            at++;
        ck_assert_msg(at > LENGTH, "seed %u, offset %d", round, at);
    }
}
END_TEST

void add_tests(TCase *tests) { tcase_add_test(tests, scanners_agree); }
