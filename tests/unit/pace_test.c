/* The default trigger's rule, over a day of a simulated clock. */
#include "engine/run/pace.h"
#include "tests/unit/unit.h"

#define START_US US_PER_DAY
#define MIB (INT64_C(1) << 20)

struct day {
    int64_t batches, longest_wait_us;
};

/* Input comes every `gap_us`, and a batch takes all that has come. */
static struct day run_day(int64_t gap_us, enum batch_size size, struct batch_cost cost) {
    struct pace pace = {0};
    struct day day = {0};
    for (int64_t ended_us = START_US; ended_us < START_US + US_PER_DAY; day.batches++) {
        int64_t came_us = (ended_us / gap_us + 1) * gap_us;
        int64_t wait_us = pace_wait_us(&pace, came_us, size, came_us - ended_us);
        day.longest_wait_us = MAX(day.longest_wait_us, wait_us);
        ended_us = came_us + wait_us;
        pace_charge(&pace, ended_us, size, cost);
    }
    return day;
}

START_TEST(a_trickle_makes_a_file_every_two_seconds_however_it_comes) {
    static const int64_t gaps_ms[] = {100, 1000, 3500, 7000}, files[] = {4, 10, 30};
    for (size_t i = 0; i < COUNT_OF(gaps_ms); i++) {
        for (size_t j = 0; j < COUNT_OF(files); j++) {
            int64_t made =
                files[j] * run_day(gaps_ms[i] * US_PER_MS, BATCH_SMALL, (struct batch_cost){files[j]}).batches;
            ck_assert_int_ge(made, 43200);
            ck_assert_int_le(made, 48000);
        }
    }
}
END_TEST

START_TEST(rewriting_is_spaced_but_never_by_more_than_a_minute) {
    ck_assert_int_lt(run_day(100 * US_PER_MS, BATCH_SMALL, (struct batch_cost){2, 2 * MIB}).batches * 2, 4320);
    struct day day = run_day(100 * US_PER_MS, BATCH_SMALL, (struct batch_cost){2, MIB << 20});
    ck_assert_int_eq(day.batches, 1441);
    ck_assert_int_le(day.longest_wait_us, US_PER_MINUTE);
}
END_TEST

START_TEST(large_batches_come_each_second_and_a_backlog_at_once) {
    struct batch_cost cost = {100, 100 * MIB};
    ck_assert_int_le(run_day(500 * US_PER_MS, BATCH_LARGE, cost).longest_wait_us, US_PER_SECOND);
    ck_assert_int_eq(run_day(500 * US_PER_MS, BATCH_BACKLOG, cost).longest_wait_us, 0);
    ck_assert_int_eq(run_day(500 * US_PER_MS, BATCH_SMALL, (struct batch_cost){0}).longest_wait_us, 0);
}
END_TEST

START_TEST(five_files_dropped_by_hand_follow_the_first_at_once) {
    struct pace pace = {0};
    for (int drop = 0; drop <= 6; drop++) {
        int64_t now_us = START_US + drop * 5 * US_PER_SECOND;
        ck_assert_int_eq(pace_wait_us(&pace, now_us, BATCH_SMALL, 5 * US_PER_SECOND),
                         drop < 6 ? 0 : 55 * US_PER_SECOND);
        pace_charge(&pace, now_us, BATCH_SMALL, (struct batch_cost){2, 100 * MIB});
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_trickle_makes_a_file_every_two_seconds_however_it_comes);
    tcase_add_test(tests, rewriting_is_spaced_but_never_by_more_than_a_minute);
    tcase_add_test(tests, large_batches_come_each_second_and_a_backlog_at_once);
    tcase_add_test(tests, five_files_dropped_by_hand_follow_the_first_at_once);
}
