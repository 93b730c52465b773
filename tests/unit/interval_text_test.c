#include "core/time/interval_text.h"
#include "tests/unit/value_rig.h"

#define NOWHERE ((struct pos){0})

static const struct {
    const char *text;
    struct interval want;
} intervals[] = {
    {"10 minutes", {0, 0, 10 * US_PER_MINUTE, UNIT_MINUTE, UNIT_MINUTE}},
    {"1h30m", {0, 0, 90 * US_PER_MINUTE, UNIT_HOUR, UNIT_MINUTE}},
    {" 1 Week -250ms ", {0, 7, -250 * US_PER_MS, UNIT_DAY, UNIT_SECOND}},
    {"-1.5 days", {0, -1, -12 * US_PER_HOUR, UNIT_DAY, UNIT_HOUR}},
    {".0000019 seconds", {0, 0, 1, UNIT_SECOND, UNIT_SECOND}},
    {"INTERVAL 1 year + 2 months", {14, 0, 0, UNIT_YEAR, UNIT_MONTH}},
};
TEST_ROWS(parses_interval, intervals) {
    struct interval got, want = intervals[row].want;
    struct error err;
    ck_assert(interval_parse(bare(intervals[row].text), NOWHERE, &got, &err));
    ck_assert(got.months == want.months && got.days == want.days && got.us == want.us);
    ck_assert(got.first_unit == want.first_unit && got.last_unit == want.last_unit);
}

static const char *const durations[][2] = {
    {"90s", "1 minute 30 seconds"},
    {"300 sec", "5 minutes"},
    {"0ms", "0 seconds"},
    {"2 weeks", "14 days"},
    {"", "'' is not a duration; write it like '10 minutes', '1 hour 30 minutes' or '250ms'"},
    {"1:30", "'1:30' is not a duration; write it like '10 minutes', '1 hour 30 minutes' or '250ms'"},
    {"10", "the duration '10' needs a unit, such as seconds, minutes or hours"},
    {"10 minuets", "unknown unit 'minuets' in the duration '10 minuets'; did you mean 'minutes'?"},
    {"1 fortnight",
     "unknown unit 'fortnight' in the duration '1 fortnight'; use ms, seconds, minutes, hours, days or weeks"},
    {"1 month", "'1 month' has no fixed length, since months and years vary; give it in days"},
    {"1.5 years", "years must be a whole number in '1.5 years'"},
    {"999999999 days", "the duration '999999999 days' is too long"},
    {"99999999999999999999999us", "the duration '99999999999999999999999us' is too long"},
};
TEST_ROWS(reads_or_explains_duration, durations) {
    int64_t us = 0;
    struct error err;
    bool parsed = duration_parse(bare(durations[row][0]), NOWHERE, &us, &err);
    struct duration_text again = duration_text(us);
    expect_text(row, parsed ? again.text : err.message, durations[row][1]);
}

/* Spark's CAST from STRING and back. */
static const struct {
    const char *text;
    enum interval_unit first, last;
    const char *want;
} casts[] = {
    {"-1 2:3:4.5", UNIT_DAY, UNIT_SECOND, "INTERVAL '-1 02:03:04.5' DAY TO SECOND"},
    {"5", UNIT_HOUR, UNIT_HOUR, "INTERVAL '05' HOUR"},
    {"0", UNIT_DAY, UNIT_DAY, "INTERVAL '0' DAY"},
    {"100:5", UNIT_MINUTE, UNIT_SECOND, "INTERVAL '100:05' MINUTE TO SECOND"},
    {"-1-2", UNIT_YEAR, UNIT_MONTH, "INTERVAL '-1-2' YEAR TO MONTH"},
    {" interval -'-1 2' day to hour", UNIT_DAY, UNIT_HOUR, "INTERVAL '1 02' DAY TO HOUR"},
    {"1 24", UNIT_DAY, UNIT_HOUR},
    {"INTERVAL '1' DAY", UNIT_DAY, UNIT_HOUR},
    {"1", UNIT_YEAR, UNIT_MONTH},
    {"1-12", UNIT_YEAR, UNIT_MONTH},
    {"178956971", UNIT_YEAR, UNIT_YEAR},
    {"INTERVAL '1", UNIT_DAY, UNIT_DAY},
};
TEST_ROWS(casts_ansi_interval, casts) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct type *type = type_interval(arena, casts[row].first, casts[row].last);
    char room[INTERVAL_TEXT_MAX];
    int64_t value;
    expect_text(row,
                interval_parse_cast(bare(casts[row].text), type, &value) ? PUT(room, interval_put, value, type) : NULL,
                casts[row].want);
}

START_TEST(text_round_trips) {
    const struct type *type = type_of(TYPE_INTERVAL_TIME);
    for (int i = 0; i < 5000; i++) {
        int64_t us = i < 2 ? (i ? INT64_MAX : INT64_MIN) : (int64_t)seeded_bits() >> i % 64, back;
        struct duration_text words = duration_text(us);
        struct error err;
        char room[INTERVAL_TEXT_MAX];
        REQUIRE(duration_parse(bare(words.text), NOWHERE, &back, &err) && back == us, "%s", words.text);
        REQUIRE(interval_parse_cast(bare(PUT(room, interval_put, us, type)), type, &back) && back == us, "%s", room);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, parses_interval);
    tcase_add_test(tests, reads_or_explains_duration);
    tcase_add_test(tests, casts_ansi_interval);
    tcase_add_test(tests, text_round_trips);
}
