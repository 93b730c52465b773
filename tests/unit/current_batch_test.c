/* When the log mentions a batch that takes long, and in which words. */
#include "core/os/clock.h"
#include "daemon/service/current_batch.h"
#include "tests/unit/unit.h"

#include <inttypes.h>

START_TEST(mentions_each_long_batch_ever_more_rarely) {
    struct current_batch logged = {0};
    for (int64_t started_us = 1; started_us <= 2; started_us++) {
        AUTO_BUFFER struct buffer seconds = {0};
        ck_assert(!current_batch_is_due((struct current_batch){0}, &logged));
        for (int64_t second = 0; second < 3600; second++)
            if (current_batch_is_due((struct current_batch){started_us, second * US_PER_SECOND + 300}, &logged))
                buffer_printf(&seconds, " %" PRId64, second);
        ck_assert_str_eq(buffer_text(&seconds), " 60 120 240 480 960 1920 2880");
    }
}
END_TEST

START_TEST(gives_whole_seconds_and_the_rows) {
    AUTO_BUFFER struct buffer text = {0};
    current_batch_append(&text, (struct current_batch){1, 125 * US_PER_SECOND + 300, 1200});
    ck_assert_str_eq(buffer_text(&text),
                     "the current batch has run for 2 minutes 5 seconds, and has read 1,200 rows so far");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, mentions_each_long_batch_ever_more_rarely);
    tcase_add_test(tests, gives_whole_seconds_and_the_rows);
}
