/* When a sink's commits tell enough to judge its table's growth by, on a simulated clock. */
#include "connectors/delta/write/growth.h"
#include "tests/unit/unit.h"

#define START_MS (10 * DAY_MS)
#define MIB (INT64_C(1) << 20)

/* Of appends of 1 MiB a minute. */
static int64_t minutes_to_tell(int64_t room, int64_t backlog_minute) {
    struct steady_writes writes = {0};
    int64_t minute = 0;
    for (; minute < 1000; minute++) {
        steady_writes_add(&writes, START_MS + minute * MINUTE_MS, (struct commit_cost){.bytes = MIB},
                          minute == backlog_minute);
        if (steady_writes_tell_enough(&writes, room)) break;
    }
    return minute;
}

START_TEST(new_rows_are_judged_an_hour_after_a_backlog_unless_room_is_short) {
    ck_assert_int_eq(minutes_to_tell(1000 * MIB, -1), 61);
    ck_assert_int_eq(minutes_to_tell(1000 * MIB, 30), 92);
    ck_assert_int_eq(minutes_to_tell(20 * MIB, -1), 21);
}
END_TEST

START_TEST(a_commit_that_did_not_wait_is_no_part_of_the_rate) {
    static const int64_t times_ms[] = {0, 200, 60200, 120200};
    struct steady_writes writes = {0};
    for (size_t i = 0; i < COUNT_OF(times_ms); i++)
        steady_writes_add(&writes, START_MS + times_ms[i], (struct commit_cost){{2, 10 * MIB}, 10 * MIB}, false);
    ck_assert(steady_writes_tell_enough(&writes, 96 * MIB));
    ck_assert_int_eq(writes.bytes * MINUTE_MS / (writes.until_ms - writes.since_ms), 10 * MIB);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, new_rows_are_judged_an_hour_after_a_backlog_unless_room_is_short);
    tcase_add_test(tests, a_commit_that_did_not_wait_is_no_part_of_the_rate);
}
