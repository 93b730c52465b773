#include "tests/unit/unit.h"

#include <stdio.h>

int main(int argc, char **argv) {
    (void)argc;
    Suite *suite = suite_create(argv[0]);
    TCase *tests = tcase_create("unit");
    tcase_set_timeout(tests, 120); /* Only a guard against hangs: no test measures time. */
    add_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int ran = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    if (ran == 0) (void)fprintf(stderr, "%s ran no test: register each one in add_tests\n", argv[0]);
    return ran == 0 || failed != 0;
}
