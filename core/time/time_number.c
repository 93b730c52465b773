#include "core/time/time_number.h"

#include "core/text/number_text.h"
#include "core/time/calendar.h"

/* The years 1653 to 2286. A larger number is more likely a count of milliseconds. */
#define MOST_LIKELY_SECONDS INT64_C(9999999999)
/* What programs write for "always" and "never": 0001-01-01, and the first and last second of 9999-12-31. */
#define FIRST_SECOND INT64_C(-62135596800)
#define LAST_MIDNIGHT INT64_C(253402214400)
#define LAST_SECOND INT64_C(253402300799)
/* From 1973 to 2030, seconds fit none of the patterns. */
#define FIRST_PLAIN_SECOND 100000000
#define LAST_PLAIN_SECOND 1900000000
#define SECOND_OF_2000 INT64_C(946684800)
#define SECOND_OF_2040 INT64_C(2208988800)
#define QUARTER_HOUR_S 900
#define NS_PER_SECOND 1000000000

const char *const compact_patterns[] = {
    "yyyyMM",
    "yyMMdd",
    "yyyyMMdd",
    "ddMMyyyy",
    "MMddyyyy",
    "yyyyMMddHH",
    "yyMMddHHmm",
    "yyyyMMddHHmm",
    "yyMMddHHmmss",
    "ddMMyyyyHHmm",
    "MMddyyyyHHmm",
    "yyyyMMddHHmmss",
    "ddMMyyyyHHmmss",
    "MMddyyyyHHmmss",
    "yyyyMMddHHmmssSSS",
    "yyyyMMddHHmmssSSSSSS",
    NULL,
};

/* The number that stands where `pattern` has `letter`. */
static int field_of(const char *pattern, struct str digits, char letter, int fallback) {
    const char *at = strchr(pattern, letter);
    int value = at ? 0 : fallback;
    for (; at && *at == letter; at++) value = value * 10 + digits.data[at - pattern] - '0';
    return value;
}

bool compact_pattern_fits(const char *pattern, struct str digits) {
    if (strlen(pattern) != digits.length) return false;
    int year = field_of(pattern, digits, 'y', 0);
    /* With a time of day, a two-digit year must be 20 to 39; others would also match today's epoch seconds. */
    bool is_likely = strstr(pattern, "yyyy") ? (year >= 1900 && year < 2100) || year == 9999
                                             : !strchr(pattern, 'H') || (year >= 20 && year < 40);
    struct civil_date date = {year, field_of(pattern, digits, 'M', 1), field_of(pattern, digits, 'd', 1)};
    return is_likely && civil_is_valid(date) && field_of(pattern, digits, 'H', 0) < 24 &&
           field_of(pattern, digits, 'm', 0) < 60 && field_of(pattern, digits, 's', 0) < 60;
}

bool seconds_are_likely(int64_t seconds) {
    return (seconds >= -MOST_LIKELY_SECONDS && seconds <= MOST_LIKELY_SECONDS) || seconds == FIRST_SECOND ||
           seconds == LAST_MIDNIGHT || seconds == LAST_SECOND;
}

bool count_has_coarser_unit(int64_t count, int64_t unit_ns) {
    if (LIKELY((int128_t)count * unit_ns >= SECOND_OF_2000 * NS_PER_SECOND)) return false;
    int64_t per_second = NS_PER_SECOND / unit_ns;
    for (int64_t coarser = 1; coarser < per_second; coarser *= 1000)
        if (count >= SECOND_OF_2000 * coarser && count < SECOND_OF_2040 * coarser)
            return count % (QUARTER_HOUR_S * per_second) != 0;
    return false;
}

bool number_means_seconds(int64_t whole) {
    if (LIKELY(whole >= FIRST_PLAIN_SECOND && whole <= LAST_PLAIN_SECOND)) return true;
    if (whole < FIRST_LIKELY_DAY) return seconds_are_likely(whole);
    if (whole <= SPREADSHEET_DAY_OF_1970 + LAST_LIKELY_DAY) return false;
    char room[NUMBER_TEXT_MAX + 1] = "0";
    struct str digits = {room + 1, (size_t)(int64_put(room + 1, whole) - room) - 1};
    /* As a number, 01032026 has lost its zero. */
    struct str padded = {room, digits.length + 1};
    for (const char *const *pattern = compact_patterns; *pattern; pattern++)
        if (compact_pattern_fits(*pattern, digits) || (**pattern != 'y' && compact_pattern_fits(*pattern, padded)))
            return false;
    return seconds_are_likely(whole);
}
