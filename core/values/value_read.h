/* One value of a record, from its text into a column: what the JSON and CSV readers have in common. */
#pragma once

#include "core/data/column.h"
#include "core/text/number_text.h"
#include "core/text/text_scan.h"
#include "core/time/time_pattern.h"

/* How a source spells its dates or timestamps, when not in the default way. */
struct time_spelling {
    const char *text;                   /* As the user wrote it. */
    const struct time_pattern *pattern; /* NULL for a count since 1970. */
    int64_t unit_ns;                    /* Of the count. */
};

/* From the coarsest unit to the finest. */
enum epoch_unit { EPOCH_DAYS, EPOCH_SECONDS, EPOCH_MILLIS, EPOCH_MICROS, EPOCH_NANOS, EPOCH_UNIT_COUNT };
extern const struct time_spelling epoch_spellings[EPOCH_UNIT_COUNT];

/* From a pattern, or a unit such as epoch_millis. NULL, with an ERR_CONFIG, for anything else. */
const struct time_spelling *time_spelling_parse(struct snippet text, struct arena *arena, struct error *err);

struct value_rules {
    const struct time_zone *zone;
    const struct time_spelling *timestamp, *date; /* NULL for the default. */
    bool like_spark; /* As from_json: any year fits, only a bare whole number is seconds, and CST is Chicago. */
    const struct zone_abbreviations *abbreviations; /* What the source says that they mean, or NULL. */

    /* Whether the source has, or may get, more than one such column. Advice then names the column. */
    bool several_timestamps, several_dates;

    /* Where the options map columns to spellings, the rules are a tree, which value_rules_for descends. */
    bool maps_timestamps, maps_dates; /* The same throughout the tree. */
    const char *name;                 /* Of the field that these rules are for. */
    const struct type *named_type;    /* TIMESTAMP or DATE if a mapping names this very field, else NULL. */
    struct value_rules *fields;
    size_t field_count;
    const struct value_rules *others; /* For all other fields. */
};

/*
 * The rules for one field of the record or STRUCT that has `rules`. The elements of an ARRAY or MAP keep its own.
 * Call it once for a column, and pass the result to the functions below.
 */
const struct value_rules *value_rules_for(const struct value_rules *rules, const char *field);

/* These return false, and leave the slot alone, when the value does not fit the column's type. */

/* From a bare number of JSON, of any length. */
bool value_read_number(const struct value_rules *rules, struct str text, struct column *column, uint32_t row);
/* Into a DATE, TIMESTAMP or TIMESTAMP_NTZ. */
bool value_read_time(const struct value_rules *rules, struct str text, struct column *column, uint32_t row);
/* Into the same, from a bare number of JSON. */
bool value_read_time_number(const struct value_rules *rules, struct str text, struct column *column, uint32_t row);
/* Into the same, from an integer of a typed format: a count since 1970, or digits that a pattern reads. */
bool value_read_count(const struct value_rules *rules, int64_t count, struct column *column, uint32_t row);
/* From text that does not show its type, such as a CSV cell. A string stays a view of it. */
bool value_read_text(const struct value_rules *rules, struct str text, struct column *column, uint32_t row);

/* The start of `text`, short and printable enough for a message. */
const char *value_excerpt(struct arena *arena, struct str text);
/* The zone abbreviation, such as CST, in an otherwise valid TIMESTAMP; or empty. `room` has DATE_RESPELL_SIZE bytes. */
struct str value_time_abbreviation(const struct value_rules *rules, struct str text, char *room);
/*
 * "column 'n' wants INT, but has 1.5; ...". `column` is the whole path: "lines.element.shipped". `shown` is an excerpt
 * of the record, and `text` is what was read. `advice` is the format's own, or NULL to derive it from the type. For a
 * date or time, the option that would read the value takes the place of `advice`.
 */
const char *value_misfit_message(struct arena *arena, const struct value_rules *rules, const char *column,
                                 const struct type *type, const char *shown, struct str text, const char *advice);

/* How many digits the text starts with, after any minus. */
static inline size_t number_whole_digits(struct str text) {
    size_t sign = text.length && text.data[0] == '-', end = sign;
    while (end < text.length && is_digit(text.data[end])) end++;
    return end - sign;
}

/* Most numbers are short and have no exponent. They are converted without a loop or a call. */
struct plain_number {
    uint64_t digits;
    unsigned scale;
    bool negative;
};

#define PLAIN_NUMBER_DIGITS 15 /* A double holds this many digits exactly. */

/* Reads [-]digits[<mark>digits] without needless leading zeros and returns its end; else NULL. Reads ahead. */
static ALWAYS_INLINE const char *plain_number_scan(const char *at, char mark, struct plain_number *number) {
    number->negative = *at == '-';
    at += number->negative;
    unsigned whole = scan_digits(at);
    if (UNLIKELY(!whole || whole > PLAIN_NUMBER_DIGITS || ((*at == '0') & (whole > 1)))) return NULL;
    number->digits = scan_number(at, whole);
    number->scale = 0;
    at += whole;
    if (*at != mark) return at;
    number->scale = scan_digits(++at);
    if (UNLIKELY(!number->scale || whole + number->scale > PLAIN_NUMBER_DIGITS)) return NULL;
    number->digits = number->digits * powers_of_ten[number->scale] + scan_number(at, number->scale);
    return at + number->scale;
}

static inline bool integer_fits(enum type_id id, int64_t value) {
    if (id == TYPE_BIGINT) return true;
    if (id == TYPE_INT) return value == (int32_t)value;
    return id == TYPE_SMALLINT ? value == (int16_t)value : value == (int8_t)value;
}

static inline int64_t plain_number_signed(struct plain_number number) {
    return number.negative ? -(int64_t)number.digits : (int64_t)number.digits;
}

/* These two return false for a number that needs the full checks of value_read_number. */
static inline bool plain_number_store_double(struct plain_number number, struct column *column, uint32_t row) {
    if (UNLIKELY(number.negative && !number.digits)) return false;
    column_set_f64(column, row, (double)plain_number_signed(number) / (double)(int64_t)powers_of_ten[number.scale]);
    return true;
}

static inline bool plain_number_store(struct plain_number number, struct column *column, uint32_t row) {
    const struct type *type = column->type;
    int64_t value = plain_number_signed(number);
    if (type_is_integer(type)) {
        if (number.scale || !integer_fits(type->id, value)) return false;
        column_set_i64(column, row, value);
        return true;
    }
    if (type->id == TYPE_DOUBLE) return plain_number_store_double(number, column, row);
    if (type->id != TYPE_DECIMAL || (int)number.scale > type->scale) return false;
    int zeros = type->scale - (int)number.scale, room = type->precision - zeros;
    if (zeros > PLAIN_NUMBER_DIGITS || (room < PLAIN_NUMBER_DIGITS && number.digits >= powers_of_ten[room]))
        return false;
    column_set_i128(column, row, (int128_t)value * (int64_t)powers_of_ten[zeros]);
    return true;
}
