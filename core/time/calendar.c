#include "core/time/calendar.h"

int calendar_day_of_year(int64_t days) {
    return (int)(days - days_from_civil((struct civil_date){civil_from_days(days).year, 1, 1})) + 1;
}

int calendar_iso_week(int64_t days, int *week_year) {
    int64_t thursday = days - calendar_weekday(days) + 3; /* A week belongs to the year of its Thursday. */
    if (week_year) *week_year = civil_from_days(thursday).year;
    return (calendar_day_of_year(thursday) + 6) / 7;
}

int64_t calendar_add_months(int64_t days, int64_t months) {
    struct civil_date date = civil_from_days(days);
    months += (int64_t)date.year * 12 + date.month - 1;
    date.year = (int)floor_div(months, 12);
    date.month = (int)floor_mod(months, 12) + 1;
    date.day = MIN(date.day, days_in_month(date.year, date.month));
    return days_from_civil(date);
}

const char *calendar_month_name(int month) {
    static const char *const names[] = {"January", "February", "March",     "April",   "May",      "June",
                                        "July",    "August",   "September", "October", "November", "December"};
    return names[month - 1];
}

const char *calendar_weekday_name(int weekday) {
    static const char *const names[] = {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
    return names[weekday];
}
