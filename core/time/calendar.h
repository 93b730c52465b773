/* The proleptic Gregorian calendar, with a year 0. `days` count from 1970-01-01 and may be any DATE: 32 bits. */
#pragma once

#include "core/base/base.h"

struct civil_date {
    int year;
    int month; /* 1 to 12 */
    int day;   /* 1 to 31 */
};

static inline bool is_leap_year(int64_t year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

static inline int days_in_month(int64_t year, int month) {
    return month == 2 ? 28 + is_leap_year(year) : 30 + ((month + (month >> 3)) & 1);
}

static inline bool civil_is_valid(struct civil_date date) {
    return date.month >= 1 && date.month <= 12 && date.day >= 1 && date.day <= days_in_month(date.year, date.month);
}

/* The sums below start years in March, which puts the leap day last, and enough 400-year cycles back to be unsigned. */
#define CALENDAR_CYCLES_BACK INT64_C(6000000)
#define CALENDAR_CYCLE_DAYS 146097
#define CALENDAR_EPOCH_DAY (719468 + CALENDAR_CYCLES_BACK * CALENDAR_CYCLE_DAYS)

static inline int64_t days_from_civil(struct civil_date date) {
    uint64_t year = (uint64_t)(date.year + CALENDAR_CYCLES_BACK * 400 - (date.month <= 2));
    uint32_t month = (uint32_t)(date.month <= 2 ? date.month + 9 : date.month - 3);
    uint64_t centuries = year / 100;
    uint64_t days = year * 365 + year / 4 - centuries + centuries / 4 + (153 * month + 2) / 5;
    return (int64_t)days + date.day - 1 - CALENDAR_EPOCH_DAY;
}

static inline struct civil_date civil_from_days(int64_t days) {
    uint64_t quarters = 4 * (uint64_t)(days + CALENDAR_EPOCH_DAY) + 3;
    uint32_t in_century = (uint32_t)(quarters % CALENDAR_CYCLE_DAYS) | 3;
    int64_t year = (int64_t)(quarters / CALENDAR_CYCLE_DAYS * 100 + in_century / 1461) - CALENDAR_CYCLES_BACK * 400;
    uint32_t in_year = in_century % 1461 / 4;
    uint32_t month = (5 * in_year + 2) / 153;
    return (struct civil_date){(int)year + (month >= 10), (int)(month >= 10 ? month - 9 : month + 3),
                               (int)(in_year - (153 * month + 2) / 5 + 1)};
}

/* 0 for Monday to 6 for Sunday. */
static inline int calendar_weekday(int64_t days) { return (int)floor_mod(days + 3, 7); }
/* From 1. */
int calendar_day_of_year(int64_t days);
/* The ISO 8601 week, 1 to 53. `week_year`, which may be NULL, gets the year that the week belongs to. */
int calendar_iso_week(int64_t days, int *week_year);
/* A day that the new month lacks becomes its last. `months` fits 32 bits; the result may not. */
int64_t calendar_add_months(int64_t days, int64_t months);

/* "January" for 1, and "Monday" for 0. */
const char *calendar_month_name(int month);
const char *calendar_weekday_name(int weekday);
