#include "core/os/fs.h"
#include "core/os/pool.h"
#include "core/time/time_text.h"
#include "core/time/zone_rules.h"
#include "tests/unit/value_rig.h"

#include <stdlib.h>
#include <time.h>

static const char *const names[][2] = {
    {"UTC", "UTC"},
    {"Z", "Z"},
    {"-00:00", "Z"},
    {"GMT+0", "GMT"},
    {"+5:30", "+05:30"},
    {"-8", "-08:00"},
    {"UTC+013015", "UTC+01:30:15"},
    {"PST", "America/Los_Angeles"},
    {"EST", "-05:00"},
    {"Etc/GMT+5", "Etc/GMT+5"},
    {""},
    {"utc"},
    {"+18:01"},
    {"+1:60"},
    {"+"},
    {"Europe"},
    {"Europe/"},
    {"Europe//Paris"},
    {"Europe/../UTC"},
    {"/usr/share/zoneinfo/UTC"},
    {"../zoneinfo/UTC"},
    {"localtime"},
    {"right/UTC"},
    {"zone.tab"},
};
TEST_ROWS(finds_by_name, names) {
    const struct time_zone *zone = time_zone_find(bare(names[row][0]));
    expect_text(row, zone ? zone->name : NULL, names[row][1]);
    ck_assert_ptr_eq(time_zone_find(bare(names[row][0])), zone);
}

static const char *const unknown[][2] = {
    {"Europe/Pariss", "unknown time zone 'Europe/Pariss'; did you mean 'Europe/Paris'?"},
    {"Tokyo", "unknown time zone 'Tokyo'; did you mean 'Asia/Tokyo'?"},
    {"local", "unknown time zone 'local'; use a name such as Europe/Paris or UTC, or an offset such as +05:30"},
};
TEST_ROWS(explains_unknown_zone, unknown) {
    struct error err;
    ck_assert_ptr_null(time_zone_require(bare(unknown[row][0]), ERR_CONFIG, &err));
    expect_text(row, err.message, unknown[row][1]);
}

START_TEST(says_when_no_zones_are_installed) {
    setenv("TZDIR", "/nonexistent", 1);
    struct error err;
    ck_assert_ptr_null(time_zone_require(STR("Asia/Tokyo"), ERR_CONFIG, &err));
    ck_assert_str_eq(err.message,
                     "unknown time zone 'Asia/Tokyo': /nonexistent holds no zones; install the tzdata package");
}
END_TEST

static int64_t wall(const char *text) {
    int64_t us;
    ck_assert(timestamp_ntz_parse(str_of(text), &us));
    return us;
}

static const struct {
    const char *zone, *local, *utc;
} local_times[] = {
    {"Europe/Paris", "2026-03-29 02:30:00", "2026-03-29 01:30:00"}, /* A gap. */
    {"Europe/Paris", "2026-03-29 03:00:00", "2026-03-29 01:00:00"},
    {"Europe/Paris", "2026-10-25 02:59:59", "2026-10-25 00:59:59"}, /* An overlap. */
    {"Europe/Paris", "2026-10-25 03:00:00", "2026-10-25 02:00:00"},
    {"Europe/Paris", "3226-03-29 02:30:00", "3226-03-29 01:30:00"},
    {"Europe/Paris", "1800-01-01 00:09:21", "1800-01-01 00:00:00"},
    {"Pacific/Apia", "2011-12-30 12:00:00", "2011-12-30 22:00:00"}, /* A whole day was skipped. */
};
TEST_ROWS(resolves_local_time, local_times) {
    const struct time_zone *zone = time_zone_find(str_of(local_times[row].zone));
    expect_number(row, time_zone_to_utc(zone, wall(local_times[row].local)), wall(local_times[row].utc));
}

START_TEST(keeps_an_offset_only_where_it_holds) {
    const struct time_zone *zone = time_zone_find(STR("Europe/Paris"));
    ck_assert_int_eq(time_zone_to_utc_keeping(zone, wall("2026-10-25 02:30"), 3600), wall("2026-10-25 01:30"));
    ck_assert_int_eq(time_zone_to_utc_keeping(zone, wall("2026-07-01 02:30"), 3600), wall("2026-07-01 00:30"));
}
END_TEST

START_TEST(a_day_without_midnight_starts_at_the_change) {
    int64_t us;
    ck_assert(time_zone_day_start(time_zone_find(STR("America/Sao_Paulo")), wall("2018-11-04") / US_PER_DAY, &us));
    ck_assert_int_eq(us, wall("2018-11-04 03:00"));
    ck_assert(time_zone_day_start(time_zone_find(STR("America/Toronto")), wall("1919-03-31") / US_PER_DAY, &us));
    ck_assert_int_eq(us, wall("1919-03-31 04:30"));
    ck_assert(!time_zone_day_start(NULL, INT32_MAX, &us));
}
END_TEST

/* Among them: summer in January, half an hour of it, a negative one, and changes at -1, 24 and 26 o'clock. */
static const char *const odd_zones[] = {"America/New_York",  "Australia/Lord_Howe", "Europe/Dublin",
                                        "America/Nuuk",      "America/Santiago",    "Asia/Jerusalem",
                                        "Africa/Casablanca", "Asia/Kathmandu",      "Antarctica/Troll"};
TEST_ROWS(agrees_with_the_c_library, odd_zones) {
    const struct time_zone *zone = time_zone_find(str_of(odd_zones[row]));
    setenv("TZ", odd_zones[row], 1);
    tzset();
    for (int i = 0; i < 30000; i++) {
        time_t seconds = seeded_between(-1500000, i % 2 ? 1500000 : 30000000) * 3600 - i % 3;
        struct tm want;
        localtime_r(&seconds, &want);
        REQUIRE(time_zone_offset(zone, seconds * US_PER_SECOND) == want.tm_gmtoff, "at %ld", (long)seconds);
    }
}

static void find_one(void *found, size_t index) {
    ((const struct time_zone **)found)[index] = time_zone_find(str_of(odd_zones[index / 8]));
}

START_TEST(threads_get_the_same_zone) {
    const struct time_zone *found[8 * COUNT_OF(odd_zones)];
    struct pool *pool = pool_new(4);
    pool_for(pool, COUNT_OF(found), find_one, found);
    pool_free(pool);
    for (size_t i = 0; i < COUNT_OF(found); i++)
        ck_assert(found[i] && found[i] == time_zone_find(str_of(odd_zones[i / 8])));
}
END_TEST

START_TEST(refuses_a_file_cut_short) {
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_BUFFER struct buffer file = {0};
    struct error err;
    ck_assert(fs_read_file("/usr/share/zoneinfo/Europe/Paris", 1 << 20, &file, &err));
    ck_assert_ptr_nonnull(zone_rules_read(bare_bytes(buffer_str(&file)), arena));
    for (size_t length = 0; length < file.length; length++)
        REQUIRE(!zone_rules_read(bare_bytes((struct str){file.data, length}), arena), "%zu bytes", length);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, finds_by_name);
    tcase_add_test(tests, explains_unknown_zone);
    tcase_add_test(tests, says_when_no_zones_are_installed);
    tcase_add_test(tests, resolves_local_time);
    tcase_add_test(tests, keeps_an_offset_only_where_it_holds);
    tcase_add_test(tests, a_day_without_midnight_starts_at_the_change);
    tcase_add_test(tests, agrees_with_the_c_library);
    tcase_add_test(tests, threads_get_the_same_zone);
    tcase_add_test(tests, refuses_a_file_cut_short);
}
