#include "core/time/interval_text.h"

#include "core/text/number_text.h"
#include "core/text/suggest.h"
#include "core/text/text_cursor.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define BILLION INT64_C(1000000000)
#define QUOTED(text) (int)MIN((text).length, 80), (text).data ? (text).data : ""

static const struct named_unit {
    const char *names[6]; /* The singular, the plural, then short forms. */
    enum interval_unit unit;
    int64_t size; /* Months for years and months, else microseconds. */
} named_units[] = {
    {{"year", "years", "y", "yr", "yrs"}, UNIT_YEAR, 12},
    {{"month", "months", "mo", "mon", "mons"}, UNIT_MONTH, 1},
    {{"week", "weeks", "w"}, UNIT_DAY, 7 * US_PER_DAY},
    {{"day", "days", "d"}, UNIT_DAY, US_PER_DAY},
    {{"hour", "hours", "h", "hr", "hrs"}, UNIT_HOUR, US_PER_HOUR},
    {{"minute", "minutes", "m", "min", "mins"}, UNIT_MINUTE, US_PER_MINUTE},
    {{"second", "seconds", "s", "sec", "secs"}, UNIT_SECOND, US_PER_SECOND},
    {{"millisecond", "milliseconds", "ms", "millis"}, UNIT_SECOND, US_PER_MS},
    {{"microsecond", "microseconds", "us", "micros"}, UNIT_SECOND, 1},
};

/* The fields of the two ANSI types. */
static const struct {
    int64_t size;
    int64_t limit;  /* Of a field that follows another. */
    char separator; /* What stands before it then. */
} fields[] = {
    [UNIT_YEAR] = {12},
    [UNIT_MONTH] = {1, 12, '-'},
    [UNIT_DAY] = {US_PER_DAY},
    [UNIT_HOUR] = {US_PER_HOUR, 24, ' '},
    [UNIT_MINUTE] = {US_PER_MINUTE, 60, ':'},
    [UNIT_SECOND] = {US_PER_SECOND, 60, ':'},
};

static struct text_cursor cursor_of(struct str text) {
    text = str_trim_blanks(text.length ? text : STR(""));
    return (struct text_cursor){text.data, text.data + text.length};
}

static void skip_spaces(struct text_cursor *in) {
    while (in->at < in->end && (uint8_t)*in->at <= ' ') in->at++;
}

static int take_sign(struct text_cursor *in) {
    if (cursor_take(in, '-')) return -1;
    cursor_take(in, '+');
    return 1;
}

/* Returns how many digits there were. A huge value stops growing above INT64_MAX, so it fails every range check. */
static size_t take_whole(struct text_cursor *in, int128_t *value) {
    const char *start = in->at;
    for (*value = 0; in->at < in->end && is_digit(*in->at); in->at++)
        if (*value <= INT64_MAX) *value = *value * 10 + (*in->at - '0');
    return (size_t)(in->at - start);
}

static size_t take_fraction(struct text_cursor *in, int64_t *billionths) {
    const char *start = in->at;
    for (int64_t worth = BILLION / 10; in->at < in->end && is_digit(*in->at); in->at++, worth /= 10)
        *billionths += worth * (*in->at - '0');
    return (size_t)(in->at - start);
}

static struct str take_word(struct text_cursor *in) {
    skip_spaces(in);
    const char *start = in->at;
    while (in->at < in->end && isalpha((uint8_t)*in->at)) in->at++;
    return (struct str){start, (size_t)(in->at - start)};
}

static bool take_keyword(struct text_cursor *in, const char *keyword) {
    struct text_cursor ahead = *in;
    struct str word = take_word(&ahead);
    if (!str_is_word(word, keyword)) return false;
    *in = ahead;
    skip_spaces(in);
    return true;
}

static const struct named_unit *take_unit(struct text_cursor *in) {
    for (size_t i = 0; i < COUNT_OF(named_units); i++)
        for (const char *const *name = named_units[i].names; *name; name++)
            if (take_keyword(in, *name)) return &named_units[i];
    return NULL;
}

static bool not_a_duration(struct str text, struct pos pos, struct error *err) {
    return error_at(err, pos, "'%.*s' is not a duration; write it like '10 minutes', '1 hour 30 minutes' or '250ms'",
                    QUOTED(text));
}

static bool too_long(struct str text, struct pos pos, struct error *err) {
    return error_at(err, pos, "the duration '%.*s' is too long", QUOTED(text));
}

static bool bad_unit(struct text_cursor in, struct str text, struct pos pos, struct error *err) {
    struct str word = take_word(&in);
    if (word.length == 0 && in.at < in.end) return not_a_duration(text, pos, err);
    if (word.length == 0)
        return error_at(err, pos, "the duration '%.*s' needs a unit, such as seconds, minutes or hours", QUOTED(text));
    char wanted[32];
    (void)snprintf(wanted, sizeof wanted, "%.*s", QUOTED(word));
    struct suggestion suggestion = {.wanted = wanted};
    for (size_t i = 0; i < COUNT_OF(named_units); i++) {
        suggestion_offer(&suggestion, named_units[i].names[1]);
        suggestion_offer(&suggestion, named_units[i].names[0]);
    }
    return error_at(err, pos, "unknown unit '%s' in the duration '%.*s'%s", wanted, QUOTED(text),
                    suggestion.best ? suggestion_hint(&suggestion)
                                    : "; use ms, seconds, minutes, hours, days or weeks");
}

/* Adds an amount in the unit's own measure. False on overflow. */
static bool add_amount(struct interval *interval, enum interval_unit unit, int128_t amount) {
    interval->first_unit = MIN(interval->first_unit, unit);
    interval->last_unit = MAX(interval->last_unit, unit);
    if (unit <= UNIT_MONTH) return !__builtin_add_overflow(interval->months, amount, &interval->months);
    if (unit == UNIT_DAY) {
        if (__builtin_add_overflow(interval->days, amount / US_PER_DAY, &interval->days)) return false;
        amount %= US_PER_DAY;
    }
    /* A fraction brings in smaller units: 1.5 days ends in hours. */
    while (amount % fields[interval->last_unit].size && interval->last_unit < UNIT_SECOND) interval->last_unit++;
    return !__builtin_add_overflow(interval->us, amount, &interval->us);
}

bool interval_parse(struct str text, struct pos pos, struct interval *interval, struct error *err) {
    struct text_cursor in = cursor_of(text);
    *interval = (struct interval){.first_unit = UNIT_SECOND, .last_unit = UNIT_YEAR};
    take_keyword(&in, "interval");
    do {
        int sign = take_sign(&in);
        skip_spaces(&in);
        int128_t whole;
        int64_t billionths = 0;
        size_t digits = take_whole(&in, &whole);
        if (cursor_take(&in, '.')) digits += take_fraction(&in, &billionths);
        if (digits == 0) return not_a_duration(text, pos, err);
        const struct named_unit *unit = take_unit(&in);
        if (!unit) return bad_unit(in, text, pos, err);
        if (billionths && unit->unit <= UNIT_MONTH)
            return error_at(err, pos, "%s must be a whole number in '%.*s'", unit->names[1], QUOTED(text));
        int128_t amount = whole * unit->size + (int128_t)billionths * unit->size / BILLION;
        if (!add_amount(interval, unit->unit, sign * amount)) return too_long(text, pos, err);
    } while (in.at < in.end);
    return true;
}

bool duration_parse(struct str text, struct pos pos, int64_t *us, struct error *err) {
    struct interval interval;
    if (!interval_parse(text, pos, &interval, err)) return false;
    if (interval.months)
        return error_at(err, pos, "'%.*s' has no fixed length, since months and years vary; give it in days",
                        QUOTED(text));
    return !__builtin_add_overflow((int128_t)interval.days * US_PER_DAY, interval.us, us) || too_long(text, pos, err);
}

static bool parse_fields(struct text_cursor in, int sign, enum interval_unit first, enum interval_unit last,
                         int64_t *value) {
    sign *= take_sign(&in);
    int128_t total = 0;
    for (enum interval_unit unit = first; unit <= last; unit++) {
        int128_t field;
        if (unit > first && !cursor_take(&in, fields[unit].separator)) return false;
        size_t digits = take_whole(&in, &field);
        if (digits == 0 || (unit > first && (field >= fields[unit].limit || (unit != UNIT_MONTH && digits > 2))))
            return false;
        total += field * fields[unit].size;
    }
    if (last == UNIT_SECOND && cursor_take(&in, '.')) {
        int64_t billionths = 0;
        size_t digits = take_fraction(&in, &billionths);
        if (digits == 0 || digits > 9) return false;
        total += billionths / 1000;
    }
    total *= sign;
    if (in.at < in.end || total != (last <= UNIT_MONTH ? (int32_t)total : (int64_t)total)) return false;
    *value = (int64_t)total;
    return true;
}

bool interval_parse_ansi(struct str text, enum interval_unit first, enum interval_unit last, int64_t *value) {
    return parse_fields(cursor_of(text), 1, first, last, value);
}

bool interval_parse_cast(struct str text, const struct type *type, int64_t *value) {
    struct text_cursor in = cursor_of(text);
    enum interval_unit first = type->first_unit, last = type->last_unit;
    if (!take_keyword(&in, "interval")) return parse_fields(in, 1, first, last, value);
    int sign = take_sign(&in);
    if (!cursor_take(&in, '\'')) return false;
    struct text_cursor quoted = {in.at, memchr(in.at, '\'', (size_t)(in.end - in.at))};
    if (!quoted.end) return false;
    in.at = quoted.end + 1;
    if (!take_keyword(&in, interval_unit_name(first))) return false;
    if (first != last && !(take_keyword(&in, "to") && take_keyword(&in, interval_unit_name(last)))) return false;
    return in.at == in.end && parse_fields(quoted, sign, first, last, value);
}

char *interval_put(char *out, int64_t value, const struct type *type) {
    out = stpcpy(out, value < 0 ? "INTERVAL '-" : "INTERVAL '");
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (enum interval_unit unit = type->first_unit; unit <= type->last_unit; unit++) {
        if (unit > type->first_unit) *out++ = fields[unit].separator;
        out = uint64_put_padded(out, rest / (uint64_t)fields[unit].size, unit >= UNIT_HOUR ? 2 : 1);
        rest %= (uint64_t)fields[unit].size;
    }
    if (type->last_unit == UNIT_SECOND && rest) {
        *out++ = '.';
        out = uint64_put_padded(out, rest, 6);
        while (out[-1] == '0') out--;
    }
    out = stpcpy(stpcpy(out, "' "), interval_unit_name(type->first_unit));
    return type->first_unit == type->last_unit ? out : stpcpy(stpcpy(out, " TO "), interval_unit_name(type->last_unit));
}

struct duration_text duration_text(int64_t us) {
    struct duration_text result = {"0 seconds"};
    size_t length = 0;
    for (const struct named_unit *unit = named_units; us; unit++) {
        if (unit->unit <= UNIT_MONTH || unit->size > US_PER_DAY) continue;
        int64_t count = us / unit->size;
        us %= unit->size;
        if (count)
            length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64 " %s",
                                       length ? " " : "", count, unit->names[count != 1 && count != -1]);
    }
    return result;
}
