#include "core/time/time_text.h"

#include "core/text/text_cursor.h"
#include "core/time/time_abbreviations.h"
#include "core/time/usual_time.h"
#include "core/time/wall_time.h"

#include <stdlib.h>

/* A whole date, or the start of one that ends the text. Takes the space or T after it too. */
static bool take_date(struct text_cursor *in, int max_year_digits, int64_t *days, bool *time_follows) {
    struct civil_date date = {0, 1, 1};
    bool negative = !cursor_take(in, '+') && cursor_take(in, '-');
    if (!cursor_take_number(in, 4, max_year_digits, &date.year)) return false;
    if (in->at < in->end && !(cursor_take(in, '-') && cursor_take_number(in, 1, 2, &date.month))) return false;
    if (in->at < in->end && !(cursor_take(in, '-') && cursor_take_number(in, 1, 2, &date.day))) return false;
    *time_follows = in->at < in->end;
    if (*time_follows && !cursor_take(in, ' ') && !cursor_take(in, 'T')) return false;
    if (negative) date.year = -date.year;
    if (!civil_is_valid(date)) return false;
    *days = days_from_civil(date);
    return true;
}

/* Leaves the zone's name, which may only follow seconds. */
static bool take_time(struct text_cursor *in, struct wall_time *time) {
    int hour, minute = 0, second = 0;
    if (!cursor_take_number(in, 1, 2, &hour)) return false;
    if (in->at < in->end && !(cursor_take(in, ':') && cursor_take_number(in, 1, 2, &minute))) return false;
    if (in->at < in->end && !(cursor_take(in, ':') && cursor_take_number(in, 1, 2, &second))) return false;
    if (cursor_take(in, '.')) in->at = scan_micros(in->at, in->end, &time->micros);
    time->second = (uint32_t)(hour * 3600 + minute * 60 + second);
    return hour < 24 && minute < 60 && second < 60;
}

enum reading { READ_ANY, READ_DATED, READ_WITHOUT_ZONE };

static bool parse_lenient(struct str input, const struct time_zone *zone, enum reading reading, int64_t *us,
                          struct str *abbreviation) {
    struct str text = str_trim_blanks(input);
    if (text.length == 0) return false;
    struct text_cursor in = {text.data, text.data + text.length};
    struct wall_time time = {0};
    bool time_alone = (text.data == input.data && cursor_take(&in, 'T')) || memchr(text.data, ':', MIN(text.length, 3));
    bool time_follows = true;
    if (time_alone ? reading != READ_ANY : !take_date(&in, 6, &time.days, &time_follows)) return false;
    if (time_follows && !take_time(&in, &time)) return false;

    struct time_zone fixed = {0};
    if (in.at < in.end) {
        struct str name = str_trim_blanks((struct str){in.at, (size_t)(in.end - in.at)});
        if (abbreviation && is_zone_abbreviation(name)) {
            *abbreviation = name;
            return wall_time_instant(time, NULL, us);
        }
        zone = time_zone_parse_offset(name, &fixed.fixed_offset_s) ? &fixed : time_zone_find(name);
        if (!zone) return false;
    }
    if (time_alone) time.days = floor_div(time_zone_to_local(zone, clock_wall_us()), US_PER_DAY);
    return wall_time_instant(time, reading == READ_WITHOUT_ZONE ? NULL : zone, us);
}

static bool parse(struct str text, const struct time_zone *zone, int64_t *us, enum reading reading,
                  struct str *abbreviation) {
    int64_t local_us;
    int32_t offset_s;
    bool has_offset;
    if (UNLIKELY(!parse_usual(text, &local_us, &offset_s, &has_offset)))
        return parse_lenient(text, zone, reading, us, abbreviation);
    if (!has_offset || reading == READ_WITHOUT_ZONE) offset_s = time_zone_local_offset(zone, local_us);
    *us = local_us - offset_s * US_PER_SECOND;
    return true;
}

bool timestamp_parse(struct str text, const struct time_zone *zone, int64_t *utc_us) {
    return parse(text, zone, utc_us, READ_ANY, NULL);
}

bool timestamp_parse_dated(struct str text, const struct time_zone *zone, int64_t *utc_us) {
    return parse(text, zone, utc_us, READ_DATED, NULL);
}

bool timestamp_parse_abbreviated(struct str text, const struct time_zone *zone, int64_t *us, struct str *abbreviation) {
    return parse(text, zone, us, READ_DATED, abbreviation);
}

bool timestamp_ntz_parse(struct str text, int64_t *local_us) {
    return parse(text, NULL, local_us, READ_WITHOUT_ZONE, NULL);
}

bool date_parse(struct str text, int64_t *days) {
    if (text.length == 10 && parse_usual_date(text.data, days)) return true;
    text = str_trim_blanks(text);
    if (text.length == 0) return false;
    struct text_cursor in = {text.data, text.data + text.length};
    int64_t found;
    bool time_follows;
    if (!take_date(&in, 7, &found, &time_follows) || found != (int32_t)found) return false;
    *days = found;
    return true;
}

static inline char *put_pair_after(char *out, char separator, uint32_t value) {
    *out = separator;
    return two_digits_put(out + 1, value);
}

char *date_put(char *out, int64_t days) {
    struct civil_date date = civil_from_days(days);
    if (LIKELY(date.year >= 0 && date.year <= 9999)) {
        out = two_digits_put(two_digits_put(out, (uint32_t)date.year / 100), (uint32_t)date.year % 100);
    } else {
        *out++ = date.year < 0 ? '-' : '+';
        out = uint64_put_padded(out, (uint64_t)abs(date.year), 4);
    }
    return put_pair_after(put_pair_after(out, '-', (uint32_t)date.month), '-', (uint32_t)date.day);
}

/* With all six digits of the second. */
static inline char *put_wall_time(char *out, struct wall_time time, char separator) {
    out = put_pair_after(date_put(out, time.days), separator, time.second / 3600);
    out = put_pair_after(put_pair_after(out, ':', time.second / 60 % 60), ':', time.second % 60);
    out = put_pair_after(out, '.', time.micros / 10000);
    return two_digits_put(two_digits_put(out, time.micros / 100 % 100), time.micros % 100);
}

char *timestamp_put(char *out, int64_t utc_us, const struct time_zone *zone) {
    struct wall_time time = wall_time_at(utc_us, time_zone_offset(zone, utc_us));
    out = put_wall_time(out, time, ' ');
    if (time.micros == 0) return out - 7;
    while (out[-1] == '0') out--;
    return out;
}

static inline char *put_iso(char *out, struct wall_time time, enum time_digits digits) {
    return put_wall_time(out, time, 'T') - (digits == TIME_MILLIS || time.micros % 1000 == 0 ? 3 : 0);
}

char *timestamp_put_iso(char *out, int64_t utc_us, const struct time_zone *zone, enum time_digits digits) {
    int32_t offset_s = time_zone_offset(zone, utc_us);
    out = put_iso(out, wall_time_at(utc_us, offset_s), digits);
    /* Before standard time, offsets have seconds. Without them the text is another instant. */
    uint32_t minutes = (uint32_t)abs(offset_s) / 60, seconds = digits == TIME_MILLIS ? 0 : (uint32_t)abs(offset_s) % 60;
    if (minutes == 0 && seconds == 0) return bytes_put(out, "Z", 1);
    out = put_pair_after(put_pair_after(out, offset_s < 0 ? '-' : '+', minutes / 60), ':', minutes % 60);
    return seconds ? put_pair_after(out, ':', seconds) : out;
}

char *timestamp_ntz_put_iso(char *out, int64_t local_us, enum time_digits digits) {
    return put_iso(out, wall_time_at(local_us, 0), digits);
}
