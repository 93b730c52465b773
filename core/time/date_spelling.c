#include "core/time/date_spelling.h"

#include "core/text/number_text.h"
#include "core/time/calendar.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define MAX_TEXT_SIZE 64
#define MONTHS 12

/* A number, or with no `digits` a month's name. */
struct part {
    int value, digits;
    char separator; /* The byte after it. */
};

/* Takes a name or its first three or more letters, and returns its number from `first` to `last`; else -1. */
static int take_name(const char **at, const char *(*name_of)(int number), int first, int last) {
    size_t length = 0;
    while (isalpha((uint8_t)(*at)[length])) length++;
    for (int number = first; number <= last && length >= 3; number++) {
        if (strncasecmp(*at, name_of(number), length) != 0) continue;
        *at += length;
        return number;
    }
    return -1;
}

static struct part take_part(const char **at) {
    int month = take_name(at, calendar_month_name, 1, MONTHS);
    struct part part = {.value = MAX(month, 0)};
    for (; month < 0 && is_digit(**at) && part.digits < 5; part.digits++) part.value = part.value * 10 + *(*at)++ - '0';
    part.separator = **at;
    return part;
}

/* Returns what follows the date, in `copy`; NULL when the text does not start with three parts. */
static const char *split_date(struct str text, char copy[MAX_TEXT_SIZE], struct part parts[3]) {
    if (text.length >= MAX_TEXT_SIZE || !text.length || memchr(text.data, '\0', text.length)) return NULL;
    *bytes_put(copy, text.data, text.length) = '\0';
    const char *at = copy;
    if (take_name(&at, calendar_weekday_name, 0, 6) >= 0) at += strspn(at, ", ");
    for (int i = 0; i < 3; i++) {
        size_t gap = i ? strspn(at, "/-., ") : 0;
        at += gap;
        parts[i] = take_part(&at);
        if ((i && !gap) || gap > 2 || (!parts[i].value && !parts[i].digits)) return NULL;
    }
    return at;
}

static bool is_short(struct part part) { return part.digits == 1 || part.digits == 2; }

/* The length of the clock's digits, colons and fraction. */
static size_t clock_length(const char *clock) { return strspn(clock, "0123456789:."); }

/* 0 for AM, 12 for PM, else -1. Takes the word and the space before it. */
static int take_half_day(const char **at) {
    const char *word = *at + (**at == ' ');
    bool am = strncasecmp(word, "am", 2) == 0, pm = strncasecmp(word, "pm", 2) == 0;
    if ((!am && !pm) || (word[2] && word[2] != ' ')) return -1;
    *at = word + 2;
    return pm ? 12 : 0;
}

/* Appends " H:m...", on the 24-hour clock, and returns its length; -1 when `at` is no time. */
static int respell_time(const char *at, char *out, size_t room) {
    size_t gap = *at == 'T' ? 1 : strspn(at, ", ");
    at += gap;
    struct part hour = take_part(&at);
    if (!gap || !is_short(hour) || hour.separator != ':') return -1;
    const char *zone = at + clock_length(at);
    int half_day = take_half_day(&zone);
    if (half_day >= 0 && (hour.value < 1 || hour.value > 12)) return -1;
    if (half_day >= 0) hour.value = hour.value % 12 + half_day;
    /* A zone may only follow seconds. */
    bool has_seconds = memchr(at + 1, ':', clock_length(at + 1)) != NULL;
    return snprintf(out, room, " %d%.*s%s%s", hour.value, (int)clock_length(at), at, has_seconds ? "" : ":00", zone);
}

struct str date_respell(struct str text, char *out) {
    char copy[MAX_TEXT_SIZE];
    struct part parts[3];
    const char *rest = split_date(text, copy, parts);
    if (!rest) return STR("");
    struct part year = parts[2], month = parts[1], day = parts[0];
    if (parts[0].digits == 4) {
        year = parts[0];
        day = parts[2];
    } else if (!parts[0].digits) {
        month = parts[0];
        day = parts[1];
    } else if (month.digits && (day.separator != '.' || month.separator != '.')) {
        return STR("");
    }
    if (year.digits != 4 || month.digits > 2 || !is_short(day)) return STR("");
    int length = snprintf(out, DATE_RESPELL_SIZE, "%04d-%d-%d", year.value, month.value, day.value);
    int more = *rest ? respell_time(rest, out + length, DATE_RESPELL_SIZE - (size_t)length) : 0;
    return more < 0 ? STR("") : (struct str){out, (size_t)length + (size_t)more};
}

static const char *zone_pattern_of(const char *zone) {
    if (!*zone) return "";
    if (*zone != '+' && *zone != '-') return strcmp(zone, "Z") == 0 ? "XXX" : "z";
    return strchr(zone, ':') ? "XXX" : strlen(zone) > strlen("+01") ? "XX" : "X";
}

bool date_time_pattern(const char *rest, char out[TIME_PART_SIZE]) {
    size_t gap = *rest == 'T' ? 1 : strspn(rest, " ,_-:");
    const char *clock = rest + gap, *zone = clock + clock_length(clock);
    size_t whole = strspn(clock, "0123456789:");
    *out = '\0';
    if (gap > 3 || !whole) return false;
    int fraction = clock[whole] == '.' ? (int)(strspn(clock + whole + 1, "0123456789") + 2) / 3 * 3 : 0;
    bool has_colon = memchr(clock, ':', whole) != NULL, half_day_has_space = *zone == ' ';
    bool twelve_hours = take_half_day(&zone) >= 0;
    const char *letters = twelve_hours ? "hhmmss" : "HHmmss";
    if (has_colon) letters = twelve_hours ? "h:mm:ss" : "H:mm:ss";
    bool has_seconds = whole > (has_colon ? strlen("14:30") : strlen("1430"));
    (void)snprintf(out, TIME_PART_SIZE, "%.*s%.*s%.*s%s%s%s", *rest == 'T' ? 3 : (int)gap, *rest == 'T' ? "'T'" : rest,
                   has_seconds ? 7 : 4, letters, fraction ? fraction + 1 : 0, ".SSSSSSSSS",
                   !twelve_hours        ? ""
                   : half_day_has_space ? " a"
                                        : "a",
                   *zone == ' ' ? " " : "", zone_pattern_of(zone + (*zone == ' ')));
    return true;
}

bool date_day_month_patterns(struct str text, struct day_month_patterns *patterns) {
    char copy[MAX_TEXT_SIZE], time[TIME_PART_SIZE];
    struct part parts[3];
    const char *rest = split_date(text, copy, parts);
    if (!rest || !is_short(parts[0]) || !is_short(parts[1]) || (parts[2].digits != 2 && parts[2].digits != 4))
        return false;
    date_time_pattern(rest, time);
    const char *year = parts[2].digits == 4 ? "yyyy" : "yy";
    char first = parts[0].separator, second = parts[1].separator;
    *patterns = (struct day_month_patterns){0};
    if (parts[1].value <= MONTHS)
        (void)snprintf(patterns->day_first, sizeof(patterns->day_first), "d%cM%c%s%s", first, second, year, time);
    if (parts[0].value <= MONTHS)
        (void)snprintf(patterns->month_first, sizeof(patterns->month_first), "M%cd%c%s%s", first, second, year, time);
    patterns->has_short_year = parts[2].digits == 2;
    if (patterns->has_short_year && parts[0].digits == 2 && parts[1].value <= MONTHS && parts[2].value <= 31)
        (void)snprintf(patterns->year_first, sizeof(patterns->year_first), "yy%cM%cd%s", first, second, time);
    return patterns->day_first[0] || patterns->month_first[0];
}
