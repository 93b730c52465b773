#include "core/time/zone_rules.h"

#include "core/text/text_cursor.h"
#include "core/time/calendar.h"
#include "core/time/wall_time.h"

#include <ctype.h>

#define CYCLE_S ((int64_t)CALENDAR_CYCLE_DAYS * SECONDS_PER_DAY)
#define MAX_OFFSET_S (26 * 3600)
#define MAX_TIME_S (INT64_MAX / US_PER_SECOND)

enum { HEADER_SIZE = 44, TYPE_SIZE = 6 };

static void add_period(struct zone_rules *rules, struct zone_period period, int64_t start_s, struct arena *arena) {
    period.start_s = period.local_start_s = INT64_MIN;
    if (rules->count) {
        const struct zone_period *last = &rules->periods[rules->count - 1];
        if (start_s <= last->start_s) return;
        if (period.offset_s == last->offset_s && strcmp(period.abbreviation, last->abbreviation) == 0) return;
        period.start_s = start_s;
        period.local_start_s = start_s + MAX(last->offset_s, period.offset_s);
    }
    ARENA_PUSH(arena, rules->periods, rules->count, period);
}

/* The footer, a POSIX TZ string such as CET-1CEST,M3.5.0,M10.5.0/3, covers the time after the last listed change. */

struct yearly_change {
    char form; /* 'M': a weekday of a month. 'J': a day from 1 that skips 29 February. Else a day from 0. */
    int month, week, day;
    int32_t time_s; /* On the clock before the change. */
};

static bool take_number(struct text_cursor *in, int low, int high, int *value) {
    return cursor_take_number(in, 1, 9, value) && *value >= low && *value <= high;
}

static bool take_time(struct text_cursor *in, int max_hours, int32_t *time_s) {
    bool negative = !cursor_take(in, '+') && cursor_take(in, '-');
    int hours, minutes = 0, seconds = 0;
    if (!take_number(in, 0, max_hours, &hours)) return false;
    if (cursor_take(in, ':') && !take_number(in, 0, 59, &minutes)) return false;
    if (cursor_take(in, ':') && !take_number(in, 0, 59, &seconds)) return false;
    *time_s = (negative ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
    return true;
}

/* A name, and an offset that counts west and may be absent. */
static bool take_period(struct text_cursor *in, struct zone_period *period) {
    bool quoted = cursor_take(in, '<');
    size_t length = 0;
    for (; quoted ? *in->at && *in->at != '>' : isalpha((uint8_t)*in->at); in->at++)
        if (length + 1 < sizeof period->abbreviation) period->abbreviation[length++] = *in->at;
    if (length == 0 || (quoted && !cursor_take(in, '>'))) return false;
    if (*in->at == ',') return true;
    if (!take_time(in, 24, &period->offset_s)) return false;
    period->offset_s = -period->offset_s;
    return true;
}

static bool take_change(struct text_cursor *in, struct yearly_change *change) {
    if (!cursor_take(in, ',')) return false;
    *change = (struct yearly_change){.form = *in->at, .time_s = 2 * 3600};
    bool is_valid = cursor_take(in, 'M') ? take_number(in, 1, 12, &change->month) && cursor_take(in, '.') &&
                                               take_number(in, 1, 5, &change->week) && cursor_take(in, '.') &&
                                               take_number(in, 0, 6, &change->day)
                                         : take_number(in, cursor_take(in, 'J'), 365, &change->day);
    return is_valid && (!cursor_take(in, '/') || take_time(in, 167, &change->time_s));
}

static int64_t change_day(struct yearly_change change, int year) {
    int64_t first = days_from_civil((struct civil_date){year, change.form == 'M' ? change.month : 1, 1});
    if (change.form == 'J') return first + change.day - 1 + (change.day >= 60 && is_leap_year(year));
    if (change.form != 'M') return first + change.day;
    int into_month = (change.day + 6 - calendar_weekday(first) + 7) % 7 + 7 * (change.week - 1); /* Day 0 is Sunday. */
    return first + (into_month < days_in_month(year, change.month) ? into_month : into_month - 7);
}

/* A NUL follows `in`. */
static bool add_footer(struct zone_rules *rules, struct text_cursor in, int64_t after_s, struct arena *arena) {
    struct zone_period periods[2] = {{0}}; /* Standard time, then summer time. */
    struct yearly_change changes[2];       /* The change that ends each. */
    if (!*in.at) return true;
    if (!take_period(&in, &periods[0])) return false;
    if (!*in.at) return true;
    periods[1].offset_s = periods[0].offset_s + 3600;
    if (!take_period(&in, &periods[1]) || !take_change(&in, &changes[0]) || !take_change(&in, &changes[1]) || *in.at)
        return false;

    int first_year = civil_from_days(floor_div(after_s, SECONDS_PER_DAY)).year;
    rules->cycle_start_s = days_from_civil((struct civil_date){first_year + 2, 1, 1}) * SECONDS_PER_DAY;
    for (int year = first_year; year <= first_year + 402; year++) {
        int64_t ends_s[2];
        for (int i = 0; i < 2; i++)
            ends_s[i] = change_day(changes[i], year) * SECONDS_PER_DAY + changes[i].time_s - periods[i].offset_s;
        if (ends_s[1] - ends_s[0] >= INT64_C(365) * SECONDS_PER_DAY) break; /* The way to say "summer time all year". */
        int earlier = ends_s[1] < ends_s[0];
        if (ends_s[earlier] > after_s) add_period(rules, periods[!earlier], ends_s[earlier], arena);
        if (ends_s[!earlier] > after_s) add_period(rules, periods[earlier], ends_s[!earlier], arena);
    }
    return true;
}

/* A file has two blocks, with times of 4 bytes and then of 8, and the footer. */
struct block {
    size_t time_count, type_count, name_size;
    const char *times, *time_types, *types, *names, *end;
};

static uint64_t big_endian(const char *at, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) value = value << 8 | (uint8_t)at[i];
    return value;
}

static bool find_block(const char *at, const char *end, size_t time_size, struct block *block) {
    if (end - at < HEADER_SIZE || memcmp(at, "TZif", 4) != 0 || at[4] < '2') return false;
    *block = (struct block){big_endian(at + 32, 4), big_endian(at + 36, 4), big_endian(at + 40, 4)};
    size_t unused = big_endian(at + 20, 4) + big_endian(at + 24, 4) + big_endian(at + 28, 4) * (time_size + 4);
    size_t size = block->time_count * (time_size + 1) + block->type_count * TYPE_SIZE + block->name_size + unused;
    if (size > (size_t)(end - at - HEADER_SIZE)) return false;
    block->times = at + HEADER_SIZE;
    block->time_types = block->times + block->time_count * time_size;
    block->types = block->time_types + block->time_count;
    block->names = block->types + block->type_count * TYPE_SIZE;
    block->end = block->times + size;
    return true;
}

static bool add_listed(struct zone_rules *rules, const struct block *block, size_t type, int64_t start_s,
                       struct arena *arena) {
    if (type >= block->type_count) return false;
    const char *record = block->types + type * TYPE_SIZE;
    struct zone_period period = {.offset_s = (int32_t)big_endian(record, 4)};
    size_t name = (uint8_t)record[5];
    if (name >= block->name_size || period.offset_s > MAX_OFFSET_S || period.offset_s < -MAX_OFFSET_S) return false;
    memcpy(period.abbreviation, block->names + name, MIN(block->name_size - name, sizeof period.abbreviation - 1));
    add_period(rules, period, start_s, arena);
    return true;
}

const struct zone_rules *zone_rules_read(struct str file, struct arena *arena) {
    if (file.length == 0) return NULL;
    const char *end = file.data + file.length;
    struct block block;
    if (!find_block(file.data, end, 4, &block) || !find_block(block.end, end, 8, &block)) return NULL;
    if (end - block.end < 2 || *block.end != '\n' || end[-1] != '\n') return NULL;

    struct zone_rules *rules = ARENA_NEW(arena, struct zone_rules);
    rules->cycle_start_s = INT64_MAX;
    if (!add_listed(rules, &block, 0, INT64_MIN, arena)) return NULL;
    int64_t last_s = 0;
    for (size_t i = 0; i < block.time_count; i++) {
        last_s = MAX((int64_t)big_endian(block.times + 8 * i, 8), -MAX_TIME_S);
        if (last_s > MAX_TIME_S || !add_listed(rules, &block, (uint8_t)block.time_types[i], last_s, arena)) return NULL;
    }
    const char *footer = arena_strndup(arena, block.end + 1, (size_t)(end - block.end - 2));
    return add_footer(rules, (struct text_cursor){footer, strchr(footer, '\0')}, last_s, arena) ? rules : NULL;
}

static inline const struct zone_period *find_period(const struct zone_rules *rules, int64_t time_s, bool local) {
    if (time_s > rules->cycle_start_s) time_s = rules->cycle_start_s + (time_s - rules->cycle_start_s) % CYCLE_S;
    const struct zone_period *period = rules->periods;
    for (size_t count = rules->count; count > 1; count -= count / 2) {
        const struct zone_period *middle = period + count / 2;
        if ((local ? middle->local_start_s : middle->start_s) <= time_s) period = middle;
    }
    return period;
}

const struct zone_period *zone_rules_period(const struct zone_rules *rules, int64_t utc_s) {
    return find_period(rules, utc_s, false);
}

const struct zone_period *zone_rules_local_period(const struct zone_rules *rules, int64_t local_s) {
    return find_period(rules, local_s, true);
}
