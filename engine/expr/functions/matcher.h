/* Java's regular expressions, run by PCRE2. */
#pragma once

#include "engine/expr/function.h"

/* One thread's use of the pattern in one argument of a call. */
struct matcher;

/* Compiles each of the arguments from 1 to `last` that is a constant, and keeps them in `prepared`. */
bool binding_patterns(struct binding *binding, size_t last);

/* It lives in the call's arena. */
struct matcher *matcher_open(const struct call *call, size_t arg);

/* Starts on a text, with the row's pattern. False, having failed the row, when that is not valid. */
bool matcher_start(struct matcher *matcher, uint32_t row, struct str text);
/* Finds the next match, as Java does. False after the last one, and when the work limit has failed the row. */
bool matcher_next(struct matcher *matcher);
bool matcher_failed(const struct matcher *matcher);

int matcher_group_count(const struct matcher *matcher);
/* The number of a named group, or -1. */
int matcher_find_group(const struct matcher *matcher, const char *name);
/* Of the last match; 0 is all of it. A group that took no part is empty. */
struct str matcher_group(const struct matcher *matcher, int group);
