/* Formats with a datetime pattern: each item writes one field of the time. */
#include "core/text/digits.h"
#include "core/text/number_text.h"
#include "core/time/calendar.h"
#include "core/time/time_pattern_items.h"
#include "core/time/wall_time.h"

#include <stdlib.h>

size_t time_pattern_max_size(const struct time_pattern *pattern) { return pattern->max_size; }

bool time_pattern_has_fraction(const struct time_pattern *pattern) { return pattern->has_fraction; }

struct str pattern_item_name(const struct pattern_item *item, int value) {
    static const char *const eras[][2] = {{"BC", "Before Christ"}, {"AD", "Anno Domini"}};
    static const char *const quarters[][2] = {
        {"Q1", "1st quarter"}, {"Q2", "2nd quarter"}, {"Q3", "3rd quarter"}, {"Q4", "4th quarter"}};
    bool full = item->letters == 4;
    if (item->field == TIME_ERA) return str_of(eras[value][full]);
    if (item->field == TIME_QUARTER) return str_of(quarters[value - 1][full]);
    if (item->field == TIME_HALF_DAY) return value ? STR("PM") : STR("AM");
    const char *name = item->field == TIME_MONTH ? calendar_month_name(value) : calendar_weekday_name(value);
    return (struct str){name, full ? strlen(name) : 3};
}

struct moment {
    int64_t utc_us;
    const struct time_zone *zone;
    int32_t offset_s;
    struct wall_time time;
    struct civil_date date;
};

static int field_value(const struct moment *moment, enum time_field field) {
    struct civil_date date = moment->date;
    int second = (int)moment->time.second, hour = second / 3600;
    switch (field) {
    case TIME_ERA: return date.year > 0;
    case TIME_YEAR: return date.year;
    case TIME_YEAR_OF_ERA: return date.year > 0 ? date.year : 1 - date.year;
    case TIME_QUARTER: return (date.month + 2) / 3;
    case TIME_MONTH: return date.month;
    case TIME_DAY: return date.day;
    case TIME_DAY_OF_YEAR: return calendar_day_of_year(moment->time.days);
    case TIME_WEEKDAY: return calendar_weekday(moment->time.days);
    case TIME_ALIGNED_WEEKDAY: return (date.day - 1) % 7 + 1;
    case TIME_HALF_DAY: return hour / 12;
    case TIME_HOUR: return hour;
    case TIME_HOUR_FROM_1: return hour ? hour : 24;
    case TIME_HALF_DAY_HOUR: return hour % 12;
    case TIME_HALF_DAY_HOUR_FROM_1: return (hour + 11) % 12 + 1;
    case TIME_MINUTE: return second / 60 % 60;
    case TIME_SECOND: return second % 60;
    case TIME_NANOS: return (int)moment->time.micros * 1000;
    default: return moment->offset_s;
    }
}

static char *put_number(char *out, int value, int width) {
    if (width == 2 && value >= 0 && value < 100) return two_digits_put(out, (uint32_t)value);
    if (value < 0)
        *out++ = '-';
    else if (width >= 4 && (uint64_t)value >= powers_of_ten[width])
        *out++ = '+';
    return uint64_put_padded(out, (uint64_t)abs(value), width);
}

static char *put_offset_part(char *out, bool colon, uint32_t value) {
    if (colon) *out++ = ':';
    return two_digits_put(out, value);
}

static char *put_offset(char *out, const struct pattern_item *item, int32_t offset_s) {
    uint32_t size_s = (uint32_t)abs(item->letters < 4 ? offset_s / 60 * 60 : offset_s);
    if (size_s == 0 && item->zero_is_z) return bytes_put(out, "Z", 1);
    bool colon = item->letters == 3 || item->letters == 5;
    *out++ = size_s && offset_s < 0 ? '-' : '+';
    out = two_digits_put(out, size_s / 3600);
    if (item->letters > 1 || size_s % 3600) out = put_offset_part(out, colon, size_s / 60 % 60);
    return size_s % 60 ? put_offset_part(out, colon, size_s % 60) : out;
}

static char *put_gmt_offset(char *out, bool full, int32_t offset_s) {
    out = bytes_put(out, "GMT", 3);
    if (offset_s == 0) return out;
    uint32_t size_s = (uint32_t)abs(offset_s);
    *out++ = offset_s < 0 ? '-' : '+';
    out = uint64_put_padded(out, size_s / 3600, full ? 2 : 1);
    if (full || size_s % 3600) out = put_offset_part(out, true, size_s / 60 % 60);
    return size_s % 60 ? put_offset_part(out, true, size_s % 60) : out;
}

static char *put_str(char *out, struct str text) {
    return bytes_put(out, text.data, MIN(text.length, PATTERN_ITEM_MAX_SIZE));
}

static char *put_zone_name(char *out, const struct moment *moment) {
    int32_t offset_s;
    struct str id = str_of(moment->zone->name);
    if (time_zone_parse_offset(id, &offset_s)) return put_str(out, id);
    const char *name = time_zone_abbreviation(moment->zone, moment->utc_us);
    return name ? put_str(out, str_of(name)) : put_gmt_offset(out, true, moment->offset_s);
}

static char *put_item(char *out, const struct pattern_item *item, const struct moment *moment) {
    if (item->kind == ITEM_LITERAL) return bytes_put(out, &item->literal, 1);
    int value = field_value(moment, item->field);
    switch (item->kind) {
    case ITEM_NUMBER: return put_number(out, value, item->letters);
    case ITEM_SHORT_YEAR: return two_digits_put(out, (uint32_t)abs(value) % 100);
    case ITEM_FRACTION: return uint64_put_padded(out, (uint64_t)value, 9) - (9 - item->letters);
    case ITEM_NAME: return put_str(out, pattern_item_name(item, value));
    case ITEM_OFFSET: return put_offset(out, item, value);
    case ITEM_GMT_OFFSET: return put_gmt_offset(out, item->letters == 4, value);
    case ITEM_ZONE_ID: return put_str(out, str_of(moment->zone->name));
    case ITEM_ZONE_NAME: return put_zone_name(out, moment);
    default: return out;
    }
}

char *time_pattern_put(char *out, const struct time_pattern *pattern, int64_t utc_us, const struct time_zone *zone) {
    struct moment moment = {utc_us, zone ? zone : time_zone_utc(), time_zone_offset(zone, utc_us)};
    moment.time = wall_time_at(utc_us, moment.offset_s);
    moment.date = civil_from_days(moment.time.days);
    for (size_t i = 0; i < pattern->count; i++) out = put_item(out, &pattern->items[i], &moment);
    return out;
}
