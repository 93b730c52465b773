/* The part of value_read.h that reads dates and times. Without a declared spelling, it takes those with one meaning. */
#include "core/text/decimal.h"
#include "core/text/number_text.h"
#include "core/time/date_spelling.h"
#include "core/time/time_abbreviations.h"
#include "core/time/time_number.h"
#include "core/time/time_text.h"
#include "core/values/value_read.h"

#include <strings.h>

/* The years -9999 to 9999. Beyond them, a count since 1970 was surely in another unit. */
#define FIRST_DAY INT64_C(-4371587)
#define LAST_DAY INT64_C(2932896)
/* Text with fewer digits is more likely a year or 20260301 than a count of seconds. */
#define EPOCH_TEXT_DIGITS 9
/* SQL takes a number of up to seven digits and a sign as a year. */
#define LONGEST_YEAR 8
#define NS_PER_MICRO 1000

const struct time_spelling epoch_spellings[EPOCH_UNIT_COUNT] = {
    [EPOCH_DAYS] = {"epoch_days", NULL, US_PER_DAY *NS_PER_MICRO},
    [EPOCH_SECONDS] = {"epoch_seconds", NULL, 1000000000},
    [EPOCH_MILLIS] = {"epoch_millis", NULL, 1000000},
    [EPOCH_MICROS] = {"epoch_micros", NULL, 1000},
    [EPOCH_NANOS] = {"epoch_nanos", NULL, 1},
};

const struct time_spelling *time_spelling_parse(struct snippet text, struct arena *arena, struct error *err) {
    for (size_t i = 0; i < EPOCH_UNIT_COUNT; i++)
        if (strcmp(text.text, epoch_spellings[i].text) == 0) return &epoch_spellings[i];
    if (strncasecmp(text.text, "epoch", 5) == 0) {
        error_at(err, snippet_pos(text, 0),
                 "unknown unit '%s'; use epoch_days, epoch_seconds, epoch_millis, epoch_micros or epoch_nanos",
                 text.text);
        return NULL;
    }
    struct time_spelling spelling = {text.text, time_pattern_compile(text, PATTERN_PARSE, arena, err), 0};
    return spelling.pattern ? arena_copy(arena, &spelling, sizeof(spelling)) : NULL;
}

static const struct time_spelling *spelling_for(const struct value_rules *rules, const struct type *type) {
    return type->id == TYPE_DATE ? rules->date : rules->timestamp;
}

static bool day_fits(int64_t day) { return day >= FIRST_DAY && day <= LAST_DAY; }

static bool time_fits(const struct value_rules *rules, enum type_id id, int64_t value) {
    if (id == TYPE_DATE) return day_fits(value);
    if (LIKELY(value >= FIRST_DAY * US_PER_DAY && value < (LAST_DAY + 1) * US_PER_DAY)) return true;
    return id == TYPE_TIMESTAMP && day_fits(floor_div(time_zone_to_local(rules->zone, value), US_PER_DAY));
}

static bool store_time(const struct value_rules *rules, int64_t value, struct column *column, uint32_t row) {
    if (!time_fits(rules, column->type->id, value) && !rules->like_spark) return false;
    column_set_i64(column, row, value);
    return true;
}

/* Counts since 1970 */

static bool store_instant(const struct value_rules *rules, int64_t us, struct column *column, uint32_t row) {
    if (column->type->id != TYPE_TIMESTAMP) us = time_zone_to_local(rules->zone, us);
    return store_time(rules, column->type->id == TYPE_DATE ? floor_div(us, US_PER_DAY) : us, column, row);
}

/* A day is the same in every zone, and starts at the zone's midnight. */
static bool store_day(const struct value_rules *rules, int64_t day, struct column *column, uint32_t row) {
    enum type_id id = column->type->id;
    return day_fits(day) &&
           (id == TYPE_DATE || time_zone_day_start(id == TYPE_TIMESTAMP ? rules->zone : NULL, day, &day)) &&
           store_time(rules, day, column, row);
}

static bool store_count(const struct value_rules *rules, const struct time_spelling *unit, int64_t count,
                        struct column *column, uint32_t row) {
    if (unit == &epoch_spellings[EPOCH_DAYS]) return store_day(rules, count, column, row);
    if (count_has_coarser_unit(count, unit->unit_ns) && !rules->like_spark) return false;
    if (unit == &epoch_spellings[EPOCH_NANOS]) return store_instant(rules, floor_div(count, NS_PER_MICRO), column, row);
    int64_t us;
    return !__builtin_mul_overflow(count, unit->unit_ns / NS_PER_MICRO, &us) && store_instant(rules, us, column, row);
}

/* The count may have a fraction or an exponent, and nanoseconds may exceed 64 bits. A part of a day does not fit. */
static bool read_epoch(const struct value_rules *rules, const struct time_spelling *unit, struct str text,
                       struct column *column, uint32_t row) {
    int64_t count;
    if (int64_parse(text, &count)) return store_count(rules, unit, count, column, row);
    int128_t scaled;
    if (unit == &epoch_spellings[EPOCH_DAYS])
        return decimal_parse(text, 18, 9, &scaled) == DECIMAL_OK && scaled % decimal_powers[9] == 0 &&
               store_day(rules, (int64_t)(scaled / decimal_powers[9]), column, row);
    if (unit == &epoch_spellings[EPOCH_NANOS])
        return decimal_parse(text, 21, 0, &scaled) == DECIMAL_OK &&
               store_instant(rules, (int64_t)(scaled / NS_PER_MICRO - (scaled % NS_PER_MICRO < 0)), column, row);
    int scale = decimal_digits(unit->unit_ns / NS_PER_MICRO) - 1;
    return decimal_parse(text, 18, scale, &scaled) == DECIMAL_OK && store_instant(rules, (int64_t)scaled, column, row);
}

static bool read_seconds(const struct value_rules *rules, struct str text, struct column *column, uint32_t row) {
    int128_t us;
    return column->type->id != TYPE_DATE && decimal_parse(text, 18, 6, &us) == DECIMAL_OK &&
           number_means_seconds((int64_t)us / US_PER_SECOND) && store_instant(rules, (int64_t)us, column, row);
}

/* Text */

/* `abbreviation` is as for timestamp_parse_abbreviated. */
static ALWAYS_INLINE bool parse_time(const struct time_pattern *pattern, const struct time_zone *zone, enum type_id id,
                                     struct str text, int64_t *value, struct str *abbreviation) {
    if (id == TYPE_TIMESTAMP)
        return pattern ? time_pattern_parse_abbreviated(pattern, text, zone, value, abbreviation)
                       : timestamp_parse_abbreviated(text, zone, value, abbreviation);
    if (id == TYPE_DATE) return pattern ? time_pattern_parse_date(pattern, text, value) : date_parse(text, value);
    return pattern ? time_pattern_parse_ntz(pattern, text, value) : timestamp_ntz_parse(text, value);
}

static ALWAYS_INLINE bool read_spelled(const struct value_rules *rules, const struct time_pattern *pattern,
                                       struct str text, struct column *column, uint32_t row) {
    int64_t value;
    struct str abbreviation = {0};
    if (!parse_time(pattern, rules->zone, column->type->id, text, &value, rules->like_spark ? NULL : &abbreviation))
        return false;
    if (UNLIKELY(abbreviation.length) && !abbreviated_time_to_utc(rules->abbreviations, abbreviation, value, &value))
        return false;
    return store_time(rules, value, column, row);
}

__attribute__((noinline)) static bool read_unusual(const struct value_rules *rules, struct str text,
                                                   struct column *column, uint32_t row) {
    if (number_whole_digits(text) >= EPOCH_TEXT_DIGITS) return read_seconds(rules, text, column, row);
    char room[DATE_RESPELL_SIZE];
    struct str respelled = date_respell(text, room);
    return respelled.length && read_spelled(rules, NULL, respelled, column, row);
}

bool value_read_time(const struct value_rules *rules, struct str text, struct column *column, uint32_t row) {
    const struct time_spelling *spelling = spelling_for(rules, column->type);
    if (spelling)
        return spelling->pattern ? read_spelled(rules, spelling->pattern, text, column, row)
                                 : read_epoch(rules, spelling, text, column, row);
    /* A short number such as 2026 is ambiguous: a year, or a count of days. */
    int64_t year;
    if (UNLIKELY(text.length <= LONGEST_YEAR) && !rules->like_spark && int64_parse(str_trim_blanks(text), &year))
        return false;
    return read_spelled(rules, NULL, text, column, row) ||
           (!rules->like_spark && read_unusual(rules, text, column, row));
}

struct str value_time_abbreviation(const struct value_rules *rules, struct str text, char *room) {
    const struct time_pattern *pattern = rules->timestamp ? rules->timestamp->pattern : NULL;
    int64_t value;
    struct str abbreviation = {0};
    if (!parse_time(pattern, NULL, TYPE_TIMESTAMP, text, &value, &abbreviation) && !rules->timestamp)
        parse_time(NULL, NULL, TYPE_TIMESTAMP, date_respell(text, room), &value, &abbreviation);
    return abbreviation;
}

bool value_read_time_number(const struct value_rules *rules, struct str text, struct column *column, uint32_t row) {
    if (spelling_for(rules, column->type)) return value_read_time(rules, text, column, row);
    if (!rules->like_spark) return read_seconds(rules, text, column, row);
    int64_t whole;
    return column->type->id == TYPE_TIMESTAMP && int64_parse(text, &whole) &&
           store_count(rules, &epoch_spellings[EPOCH_SECONDS], whole, column, row);
}

bool value_read_count(const struct value_rules *rules, int64_t count, struct column *column, uint32_t row) {
    const struct time_spelling *spelling = spelling_for(rules, column->type);
    if (spelling && !spelling->pattern) return store_count(rules, spelling, count, column, row);
    char digits[NUMBER_TEXT_MAX];
    return value_read_time_number(rules, (struct str){digits, (size_t)(int64_put(digits, count) - digits)}, column,
                                  row);
}
