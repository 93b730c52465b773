/* What a number may mean as a time: a count since 1970 in some unit, or the digits of a date, as 20260301 is. */
#pragma once

#include "core/base/str.h"

/* Patterns such as yyyyMMdd, ending with NULL. */
extern const char *const compact_patterns[];

/* Whether `digits` spell, by one of those, a real time in a year that data is likely to have. */
bool compact_pattern_fits(const char *pattern, struct str digits);
/* Whether data is likely to hold the time that is so many seconds from 1970. */
bool seconds_are_likely(int64_t seconds);
/* Whether a number with this whole part, and no declared unit, has no other likely meaning than seconds since 1970. */
bool number_means_seconds(int64_t whole);
/*
 * Whether a count that should be in units of `unit_ns`, finer than seconds, seems to be in a coarser unit. That is so
 * when a coarser unit gives a time from 2000 to 2039, while `unit_ns` gives one in January 1970: 1767225600 as
 * milliseconds, say. The exception is a whole quarter of an hour in 1970, such as a birthday's midnight.
 */
bool count_has_coarser_unit(int64_t count, int64_t unit_ns);

/* The day numbers of the years 2000 to 2039: counted from 1970, and as spreadsheets count them. */
#define FIRST_LIKELY_DAY 10957
#define LAST_LIKELY_DAY 25566
#define SPREADSHEET_DAY_OF_1970 25569
