/* Compiles datetime patterns and formats with them. The rules are Java's DateTimeFormatter, as Spark narrows it. */
#include "core/calendar.h"
#include "core/digits.h"
#include "core/number_text.h"
#include "core/time_pattern_items.h"
#include "core/wall_time.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_DEPTH = 32, ITEM_MAX_SIZE = 64 };

static const struct letter {
    char letter;
    enum pattern_item_kind kind;
    enum time_field field;
    int max_count;
    bool formats_only;
} letters[] = {
    {'G', ITEM_NAME, TIME_ERA, 4},
    {'y', ITEM_NUMBER, TIME_YEAR, 6},
    {'Q', ITEM_NUMBER, TIME_QUARTER, 4, true},
    {'q', ITEM_NUMBER, TIME_QUARTER, 4, true},
    {'M', ITEM_NUMBER, TIME_MONTH, 4},
    {'L', ITEM_NUMBER, TIME_MONTH, 4},
    {'d', ITEM_NUMBER, TIME_DAY, 2},
    {'D', ITEM_NUMBER, TIME_DAY_OF_YEAR, 3},
    {'E', ITEM_NAME, TIME_WEEKDAY, 4, true},
    {'F', ITEM_NUMBER, TIME_ALIGNED_WEEKDAY, 1, true},
    {'a', ITEM_NAME, TIME_HALF_DAY, 1},
    {'H', ITEM_NUMBER, TIME_HOUR, 2},
    {'k', ITEM_NUMBER, TIME_HOUR_FROM_1, 2},
    {'K', ITEM_NUMBER, TIME_HALF_DAY_HOUR, 2},
    {'h', ITEM_NUMBER, TIME_HALF_DAY_HOUR_FROM_1, 2},
    {'m', ITEM_NUMBER, TIME_MINUTE, 2},
    {'s', ITEM_NUMBER, TIME_SECOND, 2},
    {'S', ITEM_FRACTION, TIME_NANOS, 9},
    {'V', ITEM_ZONE_ID, TIME_OFFSET, 2},
    {'z', ITEM_ZONE_NAME, TIME_OFFSET, 3},
    {'O', ITEM_GMT_OFFSET, TIME_OFFSET, 4},
    {'X', ITEM_OFFSET, TIME_OFFSET, 5},
    {'x', ITEM_OFFSET, TIME_OFFSET, 5},
    {'Z', ITEM_OFFSET, TIME_OFFSET, 5},
};

struct compiler {
    struct snippet source;
    size_t at;
    enum pattern_use use;
    int depth;
    struct time_pattern *pattern;
    struct arena *arena;
    struct error *err;
};

/* Says where; the message is already in `err`. */
static bool in_pattern(struct compiler *c) {
    error_prefix(c->err, "bad datetime pattern '%.200s'", c->source.text);
    c->err->pos = snippet_pos(c->source, c->at);
    return false;
}
#define FAIL(c, ...) (error_set((c)->err, ERR_CONFIG, __VA_ARGS__), in_pattern(c))

static void add_item(struct compiler *c, struct pattern_item item) {
    ARENA_PUSH(c->arena, c->pattern->items, c->pattern->count, item);
    c->pattern->max_size += item.kind == ITEM_LITERAL ? 1 : ITEM_MAX_SIZE;
}

static void add_literal(struct compiler *c, char byte) {
    add_item(c, (struct pattern_item){ITEM_LITERAL, .literal = byte});
}

static bool unknown_letter(struct compiler *c, char letter) {
    if (c->at && c->source.text[c->at - 1] == '%')
        return FAIL(c, "it takes letters as in yyyy-MM-dd HH:mm:ss, not %% codes");
    if (letter == 'Y' || letter == 'u') return FAIL(c, "Spark has no '%c'; the year is 'y'", letter);
    if (strchr("wWec", letter))
        return FAIL(c, "Spark has no week-based '%c'; use weekofyear, dayofweek or 'E'", letter);
    return FAIL(c, "'%c' is no pattern letter; put plain text in single quotes, as in yyyy-MM-dd'T'HH:mm", letter);
}

static struct pattern_item item_for(const struct letter *letter, int count) {
    struct pattern_item item = {letter->kind, letter->field, count, count == 1 ? PATTERN_MAX_DIGITS : count,
                                .zero_is_z = letter->letter == 'X'};
    if (item.field == TIME_YEAR && count == 2) item.kind = ITEM_SHORT_YEAR;
    if (item.field == TIME_YEAR && count != 2) item.max_digits = PATTERN_MAX_DIGITS;
    if (item.field == TIME_DAY_OF_YEAR && count == 2) item.max_digits = 3;
    if ((item.field == TIME_MONTH || item.field == TIME_QUARTER) && count >= 3) item.kind = ITEM_NAME;
    if (item.kind == ITEM_FRACTION) item.max_digits = count;
    if (letter->letter == 'Z') {
        if (count <= 3) item.letters = 2;
        if (count == 4) item.kind = ITEM_GMT_OFFSET;
        item.zero_is_z = count == 5;
    }
    return item;
}

static bool compile_letters(struct compiler *c) {
    const char *at = c->source.text + c->at;
    size_t count = strspn(at, (const char[]){*at, '\0'});
    const struct letter *letter = letters;
    while (letter->letter != *at)
        if (++letter == letters + COUNT_OF(letters)) return unknown_letter(c, *at);
    if (letter->formats_only && c->use == PATTERN_PARSE) return FAIL(c, "'%c' can only format, not parse", *at);
    if (*at == 'z' && count == 4)
        return FAIL(c, "weir has no long names of zones; use 'z' for CET or 'VV' for Europe/Paris");
    if (*at == 'V' && count != 2) return FAIL(c, "the zone's id is 'VV'");
    if (*at == 'O' && count != 1 && count != 4) return FAIL(c, "an offset from GMT is 'O' or 'OOOO'");
    if (count > (size_t)letter->max_count)
        return FAIL(c, "too many '%c' in a row; the most is %d", *at, letter->max_count);
    add_item(c, item_for(letter, (int)count));
    c->at += count;
    return true;
}

/* Two quotes stand for one, inside quotes and outside. */
static bool compile_quoted(struct compiler *c) {
    const char *start = c->source.text + c->at, *at = start + 1;
    for (; *at != '\'' || at[1] == '\''; at += *at == '\'' ? 2 : 1) {
        if (!*at) return FAIL(c, "this quote is never closed");
        add_literal(c, *at);
    }
    if (at == start + 1) add_literal(c, '\'');
    c->at += (size_t)(at + 1 - start);
    return true;
}

static bool compile_next(struct compiler *c) {
    char byte = c->source.text[c->at];
    if (isalpha((uint8_t)byte)) return compile_letters(c);
    if (byte == '\'') return compile_quoted(c);
    if (strchr("{}#", byte)) return FAIL(c, "'%c' is reserved; put it in single quotes", byte);
    if (byte == '[' && ++c->depth > MAX_DEPTH) return FAIL(c, "brackets may nest at most %d deep", MAX_DEPTH);
    if (byte == ']' && --c->depth < 0) return FAIL(c, "this ']' has no '[' before it");
    if (byte == '[' || byte == ']')
        add_item(c, (struct pattern_item){byte == '[' ? ITEM_OPTIONAL : ITEM_END});
    else
        add_literal(c, byte);
    c->at++;
    return true;
}

static void link_items(struct time_pattern *pattern) {
    bool has_era = false;
    for (size_t i = 0; i < pattern->count; i++)
        has_era |= pattern->items[i].kind == ITEM_NAME && pattern->items[i].field == TIME_ERA;
    int fixed_digits = 0;
    for (size_t i = pattern->count; i-- > 0;) {
        struct pattern_item *item = &pattern->items[i];
        if (has_era && item->field == TIME_YEAR) item->field = TIME_YEAR_OF_ERA;
        /* Spark leaves no digits for a fraction, and so cannot read anything with yyyyMMddHHmmssSSS. We do. */
        bool number = item->kind == ITEM_NUMBER || item->kind == ITEM_SHORT_YEAR || item->kind == ITEM_FRACTION;
        item->digits_left = fixed_digits;
        fixed_digits = number && item->max_digits == item->letters ? fixed_digits + item->letters : 0;
    }
}

const struct time_pattern *time_pattern_compile(struct snippet text, enum pattern_use use, struct arena *arena,
                                                struct error *err) {
    struct compiler c = {text, .use = use, .pattern = ARENA_NEW(arena, struct time_pattern), .arena = arena,
                         .err = err};
    while (text.text[c.at])
        if (!compile_next(&c)) return NULL;
    for (; c.depth; c.depth--) add_item(&c, (struct pattern_item){ITEM_END});
    link_items(c.pattern);
    return c.pattern;
}

size_t time_pattern_max_size(const struct time_pattern *pattern) { return pattern->max_size; }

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

static char *put_str(char *out, struct str text) { return bytes_put(out, text.data, MIN(text.length, ITEM_MAX_SIZE)); }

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
