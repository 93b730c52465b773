#include "core/os/background.h"
#include "core/os/clock.h"
#include "core/os/pool.h"
#include "core/os/thread.h"
#include "tests/unit/unit.h"

START_TEST(min_and_max_evaluate_each_operand_once) {
    int calls = 0;
    ck_assert_int_eq(MAX(++calls, 0), 1);
    ck_assert_int_eq(MIN(9, MAX(0, ++calls)), 2);
    ck_assert_int_eq(calls, 2);
}
END_TEST

START_TEST(a_negative_time_out_does_not_wait) { ck_assert_int_eq(wait_poll(NULL, NULL, 0, -1), 0); }
END_TEST

START_TEST(a_backoff_doubles_up_to_its_limit_less_jitter) {
    struct backoff backoff = {1000000, 5000000};
    static const int64_t delays[] = {1000000, 2000000, 4000000, 5000000, 5000000};
    bool has_jitter = false;
    for (size_t i = 0; i < COUNT_OF(delays); i++) {
        int64_t wait_us = backoff_next_us(&backoff);
        ck_assert_int_eq(backoff.delay_us, delays[i]);
        ck_assert(wait_us <= delays[i] && wait_us >= delays[i] / 4 * 3);
        has_jitter |= wait_us != delays[i];
    }
    ck_assert(has_jitter);
}
END_TEST

struct sleeper {
    struct background_call call;
    struct cancel wake;
    atomic_bool has_started;
};

static void sleep_until_woken(struct background_call *call) {
    struct sleeper *sleeper = (struct sleeper *)call;
    sleeper->has_started = true;
    wait_sleep(&sleeper->wake, WAIT_FOREVER);
}

START_TEST(a_token_ends_a_sleep) {
    struct sleeper sleeper = {{sleep_until_woken}};
    struct error err;
    ck_assert(!_i || cancel_open(&sleeper.wake, &err));
    background_start(&sleeper.call, false);
    ck_assert(!background_await(&sleeper.call, NULL, US_PER_MS));
    cancel_set(&sleeper.wake);
    ck_assert(background_await(&sleeper.call, NULL, WAIT_FOREVER));
    cancel_close(&sleeper.wake);
}
END_TEST

START_TEST(a_full_group_delays_only_its_own_calls) {
    struct background_group group = {.limit = 1};
    struct sleeper stuck = {{sleep_until_woken, &group}}, withdrawn = stuck, next = stuck;
    struct sleeper other = {{sleep_until_woken}};
    cancel_set(&other.wake);
    cancel_set(&next.wake);
    background_start(&stuck.call, false);
    background_start(&withdrawn.call, false);
    background_start(&next.call, false);
    background_start(&other.call, false);
    ck_assert(background_await(&other.call, NULL, WAIT_FOREVER));
    ck_assert(!next.has_started);
    background_withdraw(&withdrawn.call);
    cancel_set(&stuck.wake);
    ck_assert(background_await(&next.call, NULL, WAIT_FOREVER));
    ck_assert(next.has_started && !withdrawn.has_started);
}
END_TEST

#define THREADS 3

/* A job each of whose steps waits, as for a slow program. */
struct slow_job {
    struct pool *pool;
    atomic_int waiting;
    struct cancel answered;
};

static bool slow_step(void *context) {
    struct slow_job *job = context;
    job->waiting++;
    return wait_sleep(&job->answered, WAIT_FOREVER);
}

static void *run_slow_job(void *context) {
    pool_run(((struct slow_job *)context)->pool, slow_step, context);
    return NULL;
}

static void meet(void *barrier, size_t index) {
    (void)index;
    pthread_barrier_wait(barrier);
}

START_TEST(a_job_that_waits_leaves_every_core_to_others) {
    struct slow_job slow = {pool_new(THREADS)};
    pthread_t driver;
    struct error err;
    ck_assert(thread_start(&driver, "slow", run_slow_job, &slow, &err));
    while (slow.waiting < THREADS) wait_sleep(NULL, US_PER_MS);

    pthread_barrier_t all_at_once;
    pthread_barrier_init(&all_at_once, NULL, THREADS);
    pool_for(slow.pool, THREADS, meet, &all_at_once);
    pthread_barrier_destroy(&all_at_once);

    ck_assert_int_eq(slow.waiting, THREADS); /* The slow job has taken none of the threads that replaced its own. */
    cancel_set(&slow.answered);
    pthread_join(driver, NULL);
    pool_free(slow.pool);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, min_and_max_evaluate_each_operand_once);
    tcase_add_test(tests, a_negative_time_out_does_not_wait);
    tcase_add_test(tests, a_backoff_doubles_up_to_its_limit_less_jitter);
    tcase_add_loop_test(tests, a_token_ends_a_sleep, 0, 2);
    tcase_add_test(tests, a_full_group_delays_only_its_own_calls);
    tcase_add_test(tests, a_job_that_waits_leaves_every_core_to_others);
}
