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

START_TEST(a_minute_without_input_counts_from_the_last_input_and_needs_no_pass) {
    struct pace pace = {.passes_paid_us = START_US + US_PER_DAY};
    struct arrivals arrivals = {0};
    arrivals_note(&arrivals, START_US, true, 1);
    arrivals_note(&arrivals, START_US + 2 * US_PER_SECOND, true, 2);
    arrivals_note(&arrivals, START_US + 50 * US_PER_SECOND, true, 2);
    pace_charge(&pace, START_US + 50 * US_PER_SECOND, BATCH_SMALL, (struct batch_cost){30});
    arrivals_note(&arrivals, START_US + 51 * US_PER_SECOND, false, 0);
    int64_t now_us = START_US + 67 * US_PER_SECOND, quiet_us = arrivals_note(&arrivals, now_us, true, 1);
    ck_assert_int_eq(quiet_us, 65 * US_PER_SECOND);
    ck_assert_int_eq(pace_wait_us(&pace, now_us, BATCH_SMALL, quiet_us), 0);
    ck_assert_int_eq(pace_wait_us(&pace, now_us, BATCH_SMALL, 59 * US_PER_SECOND), 23 * US_PER_SECOND);
}
END_TEST

static int64_t unspaced_files_a_day(int64_t batches, int64_t gap_s, int64_t files) {
    struct pace pace = {0};
    for (int64_t i = 0; i < batches; i++)
        pace_note_unspaced(&pace, START_US + i * gap_s * US_PER_SECOND, (struct batch_cost){files});
    return pace.unspaced_files_a_day;
}

START_TEST(small_batches_of_a_backlog_are_told_of_after_a_costly_minute) {
    ck_assert_int_eq(unspaced_files_a_day(61, 1, 30), 2592000);
    ck_assert_int_eq(unspaced_files_a_day(60, 1, 30), 0);
    ck_assert_int_eq(unspaced_files_a_day(100, 3, 1), 0);
    ck_assert_int_eq(unspaced_files_a_day(100, 70, 300), 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_trickle_makes_a_file_every_two_seconds_however_it_comes);
    tcase_add_test(tests, rewriting_is_spaced_but_never_by_more_than_a_minute);
    tcase_add_test(tests, large_batches_come_each_second_and_a_backlog_at_once);
    tcase_add_test(tests, five_files_dropped_by_hand_follow_the_first_at_once);
    tcase_add_test(tests, a_minute_without_input_counts_from_the_last_input_and_needs_no_pass);
    tcase_add_test(tests, small_batches_of_a_backlog_are_told_of_after_a_costly_minute);
}
