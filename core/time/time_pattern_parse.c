/* Parses with a datetime pattern: items set fields from the text, and the fields then have to agree on one time. */
#include "core/text/digits.h"
#include "core/text/number_text.h"
#include "core/time/calendar.h"
#include "core/time/time_abbreviations.h"
#include "core/time/time_pattern_items.h"
#include "core/time/wall_time.h"

#include <ctype.h>
#include <strings.h>

#define MAX_YEAR 999999999

static const struct {
    int low, high;
} ranges[TIME_FIELD_COUNT] = {
    [TIME_ERA] = {0, 1},
    [TIME_YEAR] = {-MAX_YEAR, MAX_YEAR},
    [TIME_YEAR_OF_ERA] = {1, MAX_YEAR},
    [TIME_MONTH] = {1, 12},
    [TIME_DAY] = {1, 31},
    [TIME_DAY_OF_YEAR] = {1, 366},
    [TIME_HALF_DAY] = {0, 1},
    [TIME_HOUR] = {0, 23},
    [TIME_HOUR_FROM_1] = {1, 24},
    [TIME_HALF_DAY_HOUR] = {0, 11},
    [TIME_HALF_DAY_HOUR_FROM_1] = {1, 12},
    [TIME_MINUTE] = {0, 59},
    [TIME_SECOND] = {0, 59},
    [TIME_NANOS] = {0, 999999999},
    [TIME_OFFSET] = {-18 * 3600, 18 * 3600},
};

/* The commonest abbreviations that 'z' reads and that are no zone's id, or another zone's. */
static const char *const abbreviations[][2] = {
    {"EST", "America/New_York"},    {"EDT", "America/New_York"},     {"CST", "America/Chicago"},
    {"CDT", "America/Chicago"},     {"MST", "America/Denver"},       {"MDT", "America/Denver"},
    {"PST", "America/Los_Angeles"}, {"PDT", "America/Los_Angeles"},  {"AKST", "America/Juneau"},
    {"AKDT", "America/Juneau"},     {"AST", "America/Halifax"},      {"ADT", "America/Halifax"},
    {"NST", "America/St_Johns"},    {"NDT", "America/St_Johns"},     {"BST", "Europe/London"},
    {"CEST", "Europe/Paris"},       {"EEST", "Europe/Bucharest"},    {"WEST", "Atlantic/Canary"},
    {"MSK", "Europe/Moscow"},       {"SAST", "Africa/Johannesburg"}, {"HKT", "Asia/Hong_Kong"},
    {"SGT", "Asia/Singapore"},      {"KST", "Asia/Seoul"},           {"JST", "Asia/Tokyo"},
    {"AEST", "Australia/Sydney"},   {"AEDT", "Australia/Sydney"},    {"NZST", "Pacific/Auckland"},
    {"NZDT", "Pacific/Auckland"},   {"HST", "Pacific/Honolulu"},
};

struct parsed {
    const char *at, *end;
    uint32_t present; /* One bit for each field. */
    bool out_of_range;
    int values[TIME_FIELD_COUNT];
    const struct time_zone *zone;
    bool leaves_abbreviation;
    struct str abbreviation;
};

static bool has(const struct parsed *p, enum time_field field) { return p->present >> field & 1; }

static int value_or(const struct parsed *p, enum time_field field, int fallback) {
    return has(p, field) ? p->values[field] : fallback;
}

/* False when the field already has another value. As in Java, a value out of range still matches, and fails later. */
static bool set_field(struct parsed *p, enum time_field field, int64_t value) {
    if (has(p, field)) return p->values[field] == value;
    p->out_of_range |= value < ranges[field].low || value > ranges[field].high;
    p->present |= 1U << field;
    p->values[field] = (int)value;
    return true;
}

static bool take(struct parsed *p, char byte) {
    if (p->at == p->end || (*p->at != byte && tolower((uint8_t)*p->at) != tolower((uint8_t)byte))) return false;
    p->at++;
    return true;
}

static bool take_word(struct parsed *p, struct str word) {
    if ((size_t)(p->end - p->at) < word.length || strncasecmp(p->at, word.data, word.length) != 0) return false;
    p->at += word.length;
    return true;
}

static int digits_ahead(const struct parsed *p, int most) {
    int count = 0;
    while (count < most && count < p->end - p->at && is_digit(p->at[count])) count++;
    return count;
}

static int64_t take_digits(struct parsed *p, int count) {
    uint64_t value = 0;
    for (; count; count--) value = value * 10 + (uint64_t)(*p->at++ - '0');
    return (int64_t)MIN(value, INT32_MAX);
}

static bool take_number(struct parsed *p, const struct pattern_item *item) {
    bool unbounded = item->max_digits == PATTERN_MAX_DIGITS, signs_excess = unbounded && item->letters >= 4;
    bool negative = unbounded && take(p, '-'), positive = !negative && signs_excess && take(p, '+');
    int count = digits_ahead(p, item->max_digits + item->digits_left);
    if (count < item->letters) return false;
    count = MAX(item->letters, count - item->digits_left);
    /* A year longer than its letters has a sign, and only such a year has a plus. */
    if (signs_excess && !negative && positive != (count > item->letters)) return false;
    int64_t value = take_digits(p, count);
    if (negative && value == 0) return false;
    if (item->kind == ITEM_SHORT_YEAR) value += 2000;
    return set_field(p, item->field, negative ? -value : value);
}

static bool take_fraction(struct parsed *p, const struct pattern_item *item) {
    int count = digits_ahead(p, item->letters);
    return count && set_field(p, TIME_NANOS, take_digits(p, count) * (int64_t)powers_of_ten[9 - count]);
}

static bool take_name(struct parsed *p, const struct pattern_item *item) {
    for (int value = ranges[item->field].low; value <= ranges[item->field].high; value++)
        if (take_word(p, pattern_item_name(item, value))) return set_field(p, item->field, value);
    return false;
}

/* Two digits below 60, after a colon if there is to be one; else it takes nothing. */
static bool take_offset_part(struct parsed *p, bool colon, int64_t *value) {
    const char *start = p->at;
    if ((!colon || take(p, ':')) && digits_ahead(p, 2) == 2 && *p->at < '6') {
        *value = take_digits(p, 2);
        return true;
    }
    p->at = start;
    return false;
}

static bool take_offset(struct parsed *p, const struct pattern_item *item) {
    if (item->zero_is_z && take(p, 'Z')) return set_field(p, TIME_OFFSET, 0);
    bool negative = take(p, '-'), colon = item->letters == 3 || item->letters == 5;
    int64_t hours, minutes = 0, seconds = 0;
    if ((!negative && !take(p, '+')) || !take_offset_part(p, false, &hours)) return false;
    if (!take_offset_part(p, colon, &minutes) && item->letters > 1) return false;
    if (item->letters >= 4) take_offset_part(p, colon, &seconds);
    return set_field(p, TIME_OFFSET, (negative ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds));
}

static bool take_gmt_offset(struct parsed *p, bool full) {
    if (!take_word(p, STR("GMT"))) return false;
    bool negative = take(p, '-');
    if (!negative && !take(p, '+')) return set_field(p, TIME_OFFSET, 0);
    int count = digits_ahead(p, 2);
    if (count < (full ? 2 : 1)) return false;
    int64_t hours = take_digits(p, count), minutes = 0, seconds = 0;
    if (take_offset_part(p, true, &minutes))
        take_offset_part(p, true, &seconds);
    else if (full)
        return false;
    return set_field(p, TIME_OFFSET, (negative ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds));
}

static const struct time_zone *find_abbreviation(struct str name) {
    for (size_t i = 0; i < COUNT_OF(abbreviations); i++)
        if (str_is_word(name, abbreviations[i][0])) return time_zone_find(str_of(abbreviations[i][1]));
    return NULL;
}

/* Of the three-letter ids, a pattern reads only those of the zone database, not Java's short ids. */
static const struct time_zone *find_id(struct str name) {
    const struct time_zone *zone = time_zone_find(name);
    return zone && str_equal(name, str_of(zone->name)) ? zone : NULL;
}

static bool take_zone(struct parsed *p, bool abbreviated) {
    const char *start = p->at;
    bool prefixed = take_word(p, STR("UTC")) || take_word(p, STR("GMT")) || take_word(p, STR("UT"));
    if (p->at < p->end && (*p->at == '+' || *p->at == '-')) return take_offset(p, &(struct pattern_item){.letters = 5});
    if (prefixed) return set_field(p, TIME_OFFSET, 0);
    /* A name may hold digits and signs, but so may what follows it: try the longest first. */
    while (p->at < p->end && p->at - start < 40 && (isalnum((uint8_t)*p->at) || memchr("/_+-", *p->at, 4))) p->at++;
    for (; p->at > start; p->at--) {
        if (p->at < p->end && isalpha((uint8_t)*p->at)) continue;
        struct str name = {start, (size_t)(p->at - start)};
        if (p->leaves_abbreviation && is_zone_abbreviation(name)) {
            p->abbreviation = name;
            return true;
        }
        p->zone = abbreviated ? find_abbreviation(name) : NULL;
        if (!p->zone) p->zone = find_id(name);
        if (p->zone) return true;
    }
    return false;
}

static bool take_item(struct parsed *p, const struct pattern_item *item) {
    switch (item->kind) {
    case ITEM_LITERAL: return take(p, item->literal);
    case ITEM_FRACTION: return take_fraction(p, item);
    case ITEM_NAME: return take_name(p, item);
    case ITEM_OFFSET: return take_offset(p, item);
    case ITEM_GMT_OFFSET: return take_gmt_offset(p, item->letters == 4);
    case ITEM_ZONE_ID: return take_zone(p, false);
    case ITEM_ZONE_NAME: return take_zone(p, true);
    default: return take_number(p, item);
    }
}

/* Takes the items from *index to the end of their section, and leaves *index there whether they match or not. */
static bool take_section(struct parsed *p, const struct time_pattern *pattern, size_t *index) {
    bool matches = true;
    for (; *index < pattern->count && pattern->items[*index].kind != ITEM_END; ++*index) {
        if (pattern->items[*index].kind == ITEM_OPTIONAL) {
            struct parsed before = *p;
            ++*index;
            if (!take_section(p, pattern, index)) *p = before;
        } else {
            matches = matches && take_item(p, &pattern->items[*index]);
        }
    }
    return matches;
}

static bool resolve_date(const struct parsed *p, int64_t *days) {
    struct civil_date date = {value_or(p, TIME_YEAR, 1970), value_or(p, TIME_MONTH, 1), value_or(p, TIME_DAY, 1)};
    if (has(p, TIME_YEAR_OF_ERA) && has(p, TIME_ERA))
        date.year = p->values[TIME_ERA] ? p->values[TIME_YEAR_OF_ERA] : 1 - p->values[TIME_YEAR_OF_ERA];
    if (!has(p, TIME_DAY_OF_YEAR)) {
        *days = days_from_civil(date);
        return civil_is_valid(date);
    }
    *days = days_from_civil((struct civil_date){date.year, 1, 1}) + p->values[TIME_DAY_OF_YEAR] - 1;
    struct civil_date found = civil_from_days(*days);
    return found.year == date.year && found.month == value_or(p, TIME_MONTH, found.month) &&
           found.day == value_or(p, TIME_DAY, found.day);
}

static bool resolve_hour(struct parsed *p, int *hour) {
    if (has(p, TIME_HOUR_FROM_1) && !set_field(p, TIME_HOUR, p->values[TIME_HOUR_FROM_1] % 24)) return false;
    if (has(p, TIME_HALF_DAY_HOUR_FROM_1) &&
        !set_field(p, TIME_HALF_DAY_HOUR, p->values[TIME_HALF_DAY_HOUR_FROM_1] % 12))
        return false;
    *hour = value_or(p, TIME_HOUR, value_or(p, TIME_HALF_DAY, 0) * 12 + value_or(p, TIME_HALF_DAY_HOUR, 0));
    return set_field(p, TIME_HALF_DAY, *hour / 12) && set_field(p, TIME_HALF_DAY_HOUR, *hour % 12);
}

static bool parse(const struct time_pattern *pattern, struct str text, bool leaves_abbreviation, struct parsed *p,
                  struct wall_time *time) {
    if (text.length == 0) text = STR("");
    *p = (struct parsed){text.data, text.data + text.length, .leaves_abbreviation = leaves_abbreviation};
    size_t index = 0;
    int hour;
    if (!take_section(p, pattern, &index) || p->at < p->end || p->out_of_range) return false;
    if (!resolve_date(p, &time->days) || !resolve_hour(p, &hour)) return false;
    time->second = (uint32_t)(hour * 3600 + value_or(p, TIME_MINUTE, 0) * 60 + value_or(p, TIME_SECOND, 0));
    time->micros = (uint32_t)value_or(p, TIME_NANOS, 0) / 1000;
    return true;
}

bool time_pattern_parse_abbreviated(const struct time_pattern *pattern, struct str text, const struct time_zone *zone,
                                    int64_t *us, struct str *abbreviation) {
    struct parsed p;
    struct wall_time time;
    if (!parse(pattern, text, abbreviation != NULL, &p, &time)) return false;
    struct time_zone fixed = {.fixed_offset_s = p.values[TIME_OFFSET]};
    if (has(&p, TIME_OFFSET)) {
        zone = &fixed;
    } else if (abbreviation && p.abbreviation.length) {
        *abbreviation = p.abbreviation;
        zone = NULL;
    }
    return wall_time_instant(time, p.zone ? p.zone : zone, us);
}

bool time_pattern_parse(const struct time_pattern *pattern, struct str text, const struct time_zone *zone,
                        int64_t *utc_us) {
    return time_pattern_parse_abbreviated(pattern, text, zone, utc_us, NULL);
}

bool time_pattern_parse_ntz(const struct time_pattern *pattern, struct str text, int64_t *local_us) {
    struct parsed p;
    struct wall_time time;
    return parse(pattern, text, false, &p, &time) && wall_time_instant(time, NULL, local_us);
}

bool time_pattern_parse_date(const struct time_pattern *pattern, struct str text, int64_t *days) {
    struct parsed p;
    struct wall_time time;
    if (!parse(pattern, text, false, &p, &time) || time.days != (int32_t)time.days) return false;
    *days = time.days;
    return true;
}
