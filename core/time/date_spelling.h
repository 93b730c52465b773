/* Dates as people and spreadsheets write them, with or without a time after them. */
#pragma once

#include "core/base/str.h"

#define DATE_RESPELL_SIZE 96
#define TIME_PART_SIZE 32

/*
 * Rewrites, into DATE_RESPELL_SIZE bytes at `out`, a spelling that has one meaning as yyyy-M-d[ H:m...]: 2026/03/01,
 * 1.3.2026 (points always follow the day first), 1 Mar 2026, 01-Mar-2026, Sun, March 1, 2026 2:30 PM. The result is
 * empty for any other text, and is not checked against the calendar.
 */
struct str date_respell(struct str text, char *out);

/* The pattern of the time in `rest`, which follows a date: " 2:30 PM", "T143000.25Z". False when it has none. */
bool date_time_pattern(const char *rest, char out[TIME_PART_SIZE]);

/* The ways to read text like 01/02/2026 14:30. A pattern is empty when the value rules it out. */
struct day_month_patterns {
    char day_first[48], month_first[48], year_first[48];
    bool has_short_year;
};

/* False when the text is not of that kind. */
bool date_day_month_patterns(struct str text, struct day_month_patterns *patterns);
