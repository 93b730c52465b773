#include "core/os/clock.h"
#include "core/time/calendar.h"
#include "core/time/time_text.h"
#include "tests/unit/value_rig.h"

#include <time.h>

static char room[TIME_TEXT_MAX];

/* Spark's casts in New York: to TIMESTAMP as to_json spells it, to TIMESTAMP_NTZ, and to DATE. */
static const struct {
    const char *text, *timestamp, *ntz, *date;
} casts[] = {
    {"2026-03-08 02:30:00", "2026-03-08T03:30:00.000-04:00", "2026-03-08 02:30:00", "2026-03-08"},
    {"2026-11-01T01:30:00.123456789", "2026-11-01T01:30:00.123-04:00", "2026-11-01 01:30:00.123456", "2026-11-01"},
    {"2024-02-29T23:59:59.5Z", "2024-02-29T18:59:59.500-05:00", "2024-02-29 23:59:59.5", "2024-02-29"},
    {"2026-12-25T10:00:00+05:30", "2026-12-24T23:30:00.000-05:00", "2026-12-25 10:00:00", "2026-12-25"},
    {"0001-01-01 00:00:00.1-18:00", "0001-01-01T13:03:58.100-04:56", "0001-01-01 00:00:00.1", "0001-01-01"},
    {"2026-1-2 3:4:5 UTC+1", "2026-01-01T21:04:05.000-05:00", "2026-01-02 03:04:05", "2026-01-02"},
    {"1883-11-18 12:01:00 America/New_York", "1883-11-18T12:01:00.000-04:56", "1883-11-18 12:01:00", "1883-11-18"},
    {"-0044-03-15", "-0044-03-15T00:00:00.000-04:56", "-0044-03-15 00:00:00", "-0044-03-15"},
    {"+294247-01-10T04:00:54.775807Z", "+294247-01-09T23:00:54.775-05:00", "+294247-01-10 04:00:54.775807",
     "+294247-01-10"},
    {"-290308-12-21 19:59:05.224192Z", "-290308-12-21T15:03:03.224-04:56", "-290308-12-21 19:59:05.224192",
     "-290308-12-21"},
    {" 2026-03 ", "2026-03-01T00:00:00.000-05:00", "2026-03-01 00:00:00", "2026-03-01"},
    {"2026", "2026-01-01T00:00:00.000-05:00", "2026-01-01 00:00:00", "2026-01-01"},
    {"2026-03-01 12", "2026-03-01T12:00:00.000-05:00", "2026-03-01 12:00:00", "2026-03-01"},
    {"2026-03-01 12:00:00 PST", "2026-03-01T15:00:00.000-05:00", "2026-03-01 12:00:00", "2026-03-01"},
    {"2026-03-01 12:00:00 EST", "2026-03-01T12:00:00.000-05:00", "2026-03-01 12:00:00", "2026-03-01"},
    {"2026-03-01 12:00:00-0800", "2026-03-01T15:00:00.000-05:00", "2026-03-01 12:00:00", "2026-03-01"},
    {"2026-03-01 12:00:00+1:2:03", NULL, NULL, "2026-03-01"},
    {"2026-03-01 12:00:00GMT-01:02:03", "2026-03-01T08:02:03.000-05:00", "2026-03-01 12:00:00", "2026-03-01"},
    {"+5881580-07-11", NULL, NULL, "+5881580-07-11"},
    {"2026-03-01 12:00:00.", "2026-03-01T12:00:00.000-05:00", "2026-03-01 12:00:00", "2026-03-01"},
    {" T1:2", NULL, NULL, NULL},
    {"", NULL, NULL, NULL},
    {"2021-02-29T23:59:59.5Z", NULL, NULL, NULL},
    {"2026-03-08 42:30:00", NULL, NULL, "2026-03-08"},
    {"2026-03-08 02:90:00", NULL, NULL, "2026-03-08"},
    {"2026-03-01 12:00+00 ET", NULL, NULL, "2026-03-01"},
    {"2026-03-", NULL, NULL, NULL},
    {"000", NULL, NULL, NULL},
    {"+294247-01-10T04:00:58.775807Z", NULL, NULL, "+294247-01-10"},
    {"2026-03-01 12:00:00 P-T", NULL, NULL, "2026-03-01"},
    {"2026-00-.1 12:00:00 EST", NULL, NULL, NULL},
};
TEST_ROWS(casts_as_spark, casts) {
    const struct time_zone *zone = time_zone_find(STR("America/New_York"));
    struct str text = bare(casts[row].text);
    int64_t value;
    expect_text(row,
                timestamp_parse(text, zone, &value) ? PUT(room, timestamp_put_iso, value, zone, TIME_MILLIS) : NULL,
                casts[row].timestamp);
    expect_text(row, timestamp_ntz_parse(text, &value) ? PUT(room, timestamp_put, value, NULL) : NULL, casts[row].ntz);
    expect_text(row, date_parse(text, &value) ? PUT(room, date_put, value) : NULL, casts[row].date);
}

START_TEST(a_time_alone_is_today) {
    int64_t before = clock_wall_us() / US_PER_DAY, value;
    ck_assert(timestamp_parse(bare("T12:30"), NULL, &value));
    ck_assert(value / US_PER_DAY >= before && value / US_PER_DAY <= clock_wall_us() / US_PER_DAY);
    ck_assert_int_eq(value % US_PER_DAY, 750 * US_PER_MINUTE);
    ck_assert(!timestamp_parse_dated(bare("12:30:00"), NULL, &value));
    ck_assert(!timestamp_ntz_parse(bare("12:30:00"), &value));
}
END_TEST

START_TEST(keeps_microseconds_only_when_needed) {
    ck_assert_str_eq(PUT(room, timestamp_put_iso, 0, NULL, TIME_MICROS), "1970-01-01T00:00:00.000Z");
    ck_assert_str_eq(PUT(room, timestamp_put_iso, -10, NULL, TIME_MICROS), "1969-12-31T23:59:59.999990Z");
    ck_assert_str_eq(PUT(room, timestamp_ntz_put_iso, 250000, TIME_MICROS), "1970-01-01T00:00:00.250");
}
END_TEST

START_TEST(text_round_trips) {
    const struct time_zone *zones[] = {NULL, time_zone_find(STR("-03:30")), time_zone_find(STR("+18:00"))};
    for (int i = 0; i < 30000; i++) {
        int64_t us = i < 6 ? (i < 3 ? INT64_MIN : INT64_MAX) : (int64_t)seeded_bits() >> i % 16, back;
        const char *text = PUT(room, timestamp_put_iso, us, zones[i % 3], TIME_MICROS);
        REQUIRE(timestamp_parse(bare(text), NULL, &back) && back == us, "%s", text);
        REQUIRE(timestamp_ntz_parse(bare(PUT(room, timestamp_put, us, NULL)), &back) && back == us, "%s", room);
        REQUIRE(date_parse(bare(PUT(room, date_put, (int32_t)us)), &back) && back == (int32_t)us, "%s", room);
    }
}
END_TEST

/* A leading space sends text past the fast path. */
START_TEST(fast_path_agrees_with_the_general_one) {
    static const char *const texts[] = {"2024-02-29T23:59:59.123456Z", "2026-12-31 10:00:00-08:30", "2026-03-01"};
    for (int i = 0; i < 50000; i++) {
        char text[40] = " ";
        size_t length = (size_t)(stpcpy(text + 1, texts[i % 3]) - text);
        text[seeded_between(2, (int64_t)length - 1)] =
            (char)(i % 2 ? seeded_between('+', ';') : seeded_between(1, 255));
        int64_t fast = 0, general = 0;
        REQUIRE(timestamp_parse_dated(bare(text + 1), NULL, &fast) ==
                        timestamp_parse_dated(bare(text), NULL, &general) &&
                    fast == general,
                "%s", text);
        REQUIRE(date_parse(bare(text + 1), &fast) == date_parse(bare(text), &general) && fast == general, "%s", text);
    }
}
END_TEST

START_TEST(calendar_agrees_with_the_c_library) {
    for (int i = 0; i < 30000; i++) {
        int64_t days = i % 2 ? (int32_t)seeded_bits() : i - 5000;
        struct tm want;
        gmtime_r(&(time_t){days * 86400}, &want);
        struct civil_date date = civil_from_days(days);
        REQUIRE(date.year == want.tm_year + 1900 && date.month == want.tm_mon + 1 && date.day == want.tm_mday &&
                    civil_is_valid(date) && days_from_civil(date) == days,
                "day %ld", (long)days);
        REQUIRE(calendar_day_of_year(days) == want.tm_yday + 1 && (calendar_weekday(days) + 1) % 7 == want.tm_wday,
                "day %ld", (long)days);
        int week = calendar_iso_week(days, NULL);
        REQUIRE(strftime(room, sizeof room, "%V", &want) && week == (room[0] - '0') * 10 + room[1] - '0', "day %ld",
                (long)days);
    }
}
END_TEST

START_TEST(adding_months_stops_at_the_last_day) {
    int64_t days = days_from_civil((struct civil_date){2024, 1, 31});
    ck_assert_str_eq(PUT(room, date_put, calendar_add_months(days, 1)), "2024-02-29");
    ck_assert_str_eq(PUT(room, date_put, calendar_add_months(days, -2)), "2023-11-30");
    ck_assert_str_eq(PUT(room, date_put, calendar_add_months(days, -2025 * 12 + 1)), "-0001-02-28");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, casts_as_spark);
    tcase_add_test(tests, a_time_alone_is_today);
    tcase_add_test(tests, keeps_microseconds_only_when_needed);
    tcase_add_test(tests, text_round_trips);
    tcase_add_test(tests, fast_path_agrees_with_the_general_one);
    tcase_add_test(tests, calendar_agrees_with_the_c_library);
    tcase_add_test(tests, adding_months_stops_at_the_last_day);
}
