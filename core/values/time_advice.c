#include "core/values/time_advice.h"

#include "core/data/inferred_column.h"
#include "core/text/decimal.h"
#include "core/time/date_spelling.h"
#include "core/time/time_abbreviations.h"
#include "core/time/time_number.h"
#include "core/time/time_text.h"
#include "core/values/value_text.h"

#include <ctype.h>

/* The seconds of 1980 and 2100. Digits that spell a date are also offered as a count only within this range. */
#define FIRST_RIVAL_SECOND 315532800
#define LAST_RIVAL_SECOND INT64_C(4102444800)
/* A smaller count is likelier one of days. */
#define LEAST_SECONDS 100000
/* 2052 in days since 1970, and 1982 in a spreadsheet. */
#define LEAST_SPREADSHEET_DAY 30000

struct advice {
    struct arena *arena;
    const struct value_rules *rules;
    const struct type *type;
    struct str text;
    const char *option;
    const char *key; /* The column as a key in YAML; NULL where the option can be set for the whole source. */
    struct buffer out;
};

/* In quotes where YAML needs them. */
static const char *yaml_scalar(struct arena *arena, const char *text) {
    bool is_plain = isalpha((uint8_t)*text) || *text == '_';
    for (const char *at = text; *at; at++) is_plain &= isalnum((uint8_t)*at) || *at == '_';
    if (is_plain) return text;
    if (strchr(text, '\'') && !strpbrk(text, "\"\\")) return arena_printf(arena, "\"%s\"", text);
    struct buffer out = {.arena = arena};
    buffer_append_quoted(&out, text, '\'');
    return buffer_text(&out);
}

static const char *setting(const struct advice *advice, const char *spelling) {
    spelling = yaml_scalar(advice->arena, spelling);
    return advice->key ? arena_printf(advice->arena, "{%s: %s}", advice->key, spelling) : spelling;
}

/* Adds the spelling, with the time that it gives, if it reads the text. */
static bool offer(struct advice *advice, const char *spelling) {
    struct error ignored;
    struct value_rules rules = *advice->rules;
    rules.timestamp = rules.date = time_spelling_parse(snippet_of(spelling), advice->arena, &ignored);
    struct column *column = column_new(advice->arena, advice->type, 1);
    if (!rules.date || !value_read_time(&rules, advice->text, column, 0)) return false;
    char time[VALUE_TEXT_MAX + 1];
    *value_text_put(time, column, 0, rules.zone) = '\0';
    if (advice->out.length)
        buffer_printf(&advice->out, "; if %s, to %s", time, setting(advice, spelling));
    else
        buffer_printf(&advice->out, "if it means %s, set %s to %s", time, advice->option, setting(advice, spelling));
    return true;
}

/* 202603011200, 20260301120000.25, 20260301T120000Z */
static void offer_compact(struct advice *advice) {
    struct str text = advice->text, digits = {text.data, number_whole_digits(text)};
    if (!digits.length || !is_digit(text.data[0])) return;
    char time[TIME_PART_SIZE] = "";
    for (const char *const *pattern = compact_patterns; *pattern; pattern++) {
        if (!compact_pattern_fits(*pattern, digits)) continue;
        const char *clock = strstr(*pattern, "HHmm");
        int date_length = (int)(clock ? (size_t)(clock - *pattern) : digits.length);
        if (digits.length == text.length)
            offer(advice, *pattern);
        else if (date_time_pattern(arena_strndup(advice->arena, text.data, text.length) + date_length, time))
            offer(advice, arena_printf(advice->arena, "%.*s%s", date_length, *pattern, time));
    }
}

/* 1032026 */
static void offer_lost_zero(struct advice *advice) {
    const char *padded = arena_printf(advice->arena, "0%.*s", STR_ARGS(advice->text));
    if (advice->out.length || number_whole_digits(advice->text) != advice->text.length || !is_digit(padded[1]) ||
        !(compact_pattern_fits("ddMMyyyy", str_of(padded)) || compact_pattern_fits("MMddyyyy", str_of(padded))))
        return;
    buffer_printf(&advice->out,
                  "if it is %s without its zero, read the column as STRING, and convert it with to_date(lpad(x, 8, "
                  "'0'), 'ddMMyyyy') or 'MMddyyyy'",
                  padded);
}

static void offer_days(struct advice *advice, int64_t whole) {
    if (whole >= 1900 && whole < 2100) offer(advice, "yyyy");
    if (whole < LEAST_SPREADSHEET_DAY) {
        offer(advice, epoch_spellings[EPOCH_DAYS].text);
        return;
    }
    char date[TIME_TEXT_MAX + 1];
    *date_put(date, whole - SPREADSHEET_DAY_OF_1970) = '\0';
    buffer_printf(&advice->out,
                  "if it is a spreadsheet's day number for %s, format the column as dates and save the file again",
                  date);
}

/* The coarsest unit that gives a likely time: the next one would put it in the first months of 1970. */
static void offer_count(struct advice *advice) {
    int128_t millionths;
    if (decimal_parse(advice->text, DECIMAL_MAX_PRECISION - 9, 6, &millionths) != DECIMAL_OK) return;
    int128_t whole = millionths / decimal_powers[6];
    if (whole > -LEAST_SECONDS && whole < LEAST_SECONDS) {
        offer_days(advice, (int64_t)whole);
        return;
    }
    for (enum epoch_unit unit = EPOCH_SECONDS; unit < EPOCH_UNIT_COUNT; unit++) {
        int128_t seconds = whole * epoch_spellings[unit].unit_ns / epoch_spellings[EPOCH_SECONDS].unit_ns;
        if (seconds != (int64_t)seconds || !seconds_are_likely((int64_t)seconds)) continue;
        if (!advice->out.length || (seconds >= FIRST_RIVAL_SECOND && seconds < LAST_RIVAL_SECOND))
            offer(advice, epoch_spellings[unit].text);
        return;
    }
}

static void offer_day_and_month(struct advice *advice) {
    struct day_month_patterns found;
    if (!date_day_month_patterns(advice->text, &found)) return;
    if (found.day_first[0] && found.month_first[0])
        buffer_printf(&advice->out,
                      "day and month could stand either way round, so set %s to %s if the day is first, or to %s",
                      advice->option, setting(advice, found.day_first), setting(advice, found.month_first));
    else
        buffer_printf(&advice->out, "the order of day and month is never guessed, so set %s to %s", advice->option,
                      setting(advice, found.day_first[0] ? found.day_first : found.month_first));
    if (found.year_first[0])
        buffer_printf(&advice->out, "; if the year is first, to %s", setting(advice, found.year_first));
    if (found.has_short_year) buffer_append_text(&advice->out, " (yy is a year from 2000 to 2099)");
}

static const char *abbreviation_advice(struct arena *arena, struct str name) {
    const char *meanings[MOST_ABBREVIATION_MEANINGS];
    size_t count = abbreviation_meanings(name, meanings);
    if (!count)
        return arena_printf(arena,
                            "the zone %.*s is not known, so set zone_abbreviations to {%.*s: ZONE}, with a name "
                            "such as Europe/Paris or an offset such as '+05:30'",
                            STR_ARGS(name), STR_ARGS(name));
    struct buffer out = {.arena = arena};
    buffer_printf(&out, "%.*s has more than one meaning, so set zone_abbreviations to ", STR_ARGS(name));
    for (size_t i = 0; i < count; i++) {
        const char *quote = isalpha((uint8_t)*meanings[i]) ? "" : "'";
        buffer_printf(&out, "%s{%.*s: %s%s%s}",
                      !i              ? ""
                      : i + 1 < count ? ", "
                                      : " or ",
                      STR_ARGS(name), quote, meanings[i], quote);
    }
    return buffer_text(&out);
}

const char *time_advice(struct arena *arena, const struct value_rules *rules, const char *path, const struct type *type,
                        struct str text, const char *fallback) {
    bool is_date = type->id == TYPE_DATE;
    const char *option = is_date ? "date_format" : "timestamp_format";
    const struct time_spelling *spelling = is_date ? rules->date : rules->timestamp;
    const char *in_force = spelling ? arena_printf(arena, "%s is '%s'", option, spelling->text) : NULL;
    /* SQL's functions have none of the options. */
    if (rules->like_spark) return fallback;
    char room[DATE_RESPELL_SIZE];
    struct str abbreviation = type->id == TYPE_TIMESTAMP ? value_time_abbreviation(rules, text, room) : (struct str){0};
    if (abbreviation.length) return abbreviation_advice(arena, abbreviation);

    /* An option for the whole source would misread, or reject, the columns that are read well now. */
    bool is_mapped = is_date ? rules->maps_dates : rules->maps_timestamps;
    bool has_others = is_date ? rules->several_dates : rules->several_timestamps;
    struct advice advice = {
        arena, rules, type, text, option, is_mapped || has_others ? yaml_scalar(arena, path) : NULL, {.arena = arena}};
    int64_t count;
    if (spelling && !spelling->pattern && int64_parse(text, &count) && count_has_coarser_unit(count, spelling->unit_ns))
        return arena_printf(arena,
                            "%s, which would put it in January 1970; if rows differ in unit, read the column as BIGINT "
                            "and convert it with CASE",
                            in_force);
    offer_compact(&advice);
    offer_lost_zero(&advice);
    offer_count(&advice);
    offer_day_and_month(&advice);
    if (!advice.out.length) {
        if (!fallback && (str_is_word(text, "infinity") || str_is_word(text, "-infinity")))
            return "no date or time can hold that; make the column STRING to keep it";
        if (fallback || spelling) return fallback ? fallback : in_force;
        return arena_printf(arena, "if it is a %s in another spelling, set %s to its pattern, such as %s",
                            is_date ? "date" : "time", option,
                            setting(&advice, is_date ? "dd/MM/yyyy" : "dd/MM/yyyy HH:mm:ss"));
    }
    if (advice.key && (is_mapped || spelling)) buffer_append_text(&advice.out, "; list the other columns there too");
    return spelling ? arena_printf(arena, "%s; %s", in_force, buffer_text(&advice.out)) : buffer_text(&advice.out);
}

bool time_needs_option(struct arena *arena, const struct value_rules *rules, const struct type *type, struct str text) {
    if (!type_is_datetime(type) || type_is_inferred(type)) return false;
    text = str_trim_blanks(text);
    char room[DATE_RESPELL_SIZE];
    if (type->id == TYPE_TIMESTAMP && value_time_abbreviation(rules, text, room).length) return true;
    return !(type->id == TYPE_DATE ? rules->date : rules->timestamp) && *time_advice(arena, rules, "", type, text, "");
}
