/* Each *_test.c file is one program: it defines add_tests, and main.c runs them. */
#pragma once

#include <check.h>

void add_tests(TCase *tests);

/* Runs `test` once for each row of `table`, as _i. */
#define ADD_TABLE_TEST(tests, test, table) tcase_add_loop_test(tests, test, 0, sizeof(table) / sizeof((table)[0]))
