#include "connectors/kafka/fetch_sizes.h"
#include "tests/unit/unit.h"

enum { KIB = 1024, MIB = KIB * KIB, FETCHES = 10 };

static const struct {
    size_t limit_mib, ratio;
    int64_t round_trip_us;
    bool has_drained;
    size_t want; /* 0 for no change. */
} cases[] = {
    {64, 2, 100, true, 16 * KIB},     /* Brokers nearby need no more. */
    {64, 2, 20000, true, 640000},     /* Distant ones do, */
    {64, 64, 20000, true, 128 * KIB}, /* but only what unpacks to an eighth of the limit. */
    {64, 2, 20000, false, 0},         /* What is still queued may pack in any way. */
    {1024, 2, 20000, true, 4 * MIB},
};

START_TEST(full_fetches_grow_after_a_few) {
    struct budget *budget = budget_new(cases[_i].limit_mib * MIB);
    USE_BUDGET(budget);
    struct fetch_sizes sizes = fetch_sizes_cautious();
    size_t packed = FETCHES * sizes.fetch_bytes;
    struct fetch_tally tally = {.messages = 1,
                                .value_bytes = packed * cases[_i].ratio - 400,
                                .other_bytes = 400,
                                .has_drained = cases[_i].has_drained};
    struct kafka_fetches fetches = {FETCHES, packed, 1, cases[_i].round_trip_us};
    ck_assert_uint_eq(fetch_sizes_adapt(&sizes, &tally, fetches) ? sizes.fetch_bytes : 0, cases[_i].want);
    budget_free(budget);
}
END_TEST

void add_tests(TCase *tests) { ADD_TABLE_TEST(tests, full_fetches_grow_after_a_few, cases); }
