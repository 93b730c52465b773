#include "connectors/common/formats/inference/value_conversion.h"

#include "connectors/common/formats/inference/drift.h"
#include "core/data/inferred_column.h"
#include "core/json/exact_cast.h"
#include "core/json/json_write.h"
#include "core/text/decimal.h"
#include "core/text/exact_number.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "core/values/time_advice.h"

#include <math.h>

#define LARGEST_WHOLE_DOUBLE (INT64_C(1) << 53)
#define LARGEST_WHOLE_FLOAT (INT64_C(1) << 24)
/* Milliseconds of the years 1977 to 2286. Fewer could be seconds or 202603011200, and more could be microseconds. */
#define LEAST_PLAIN_MILLIS INT64_C(220000000000)
#define MOST_PLAIN_MILLIS INT64_C(9999999999999)
/* The decimal places kept of a count since 1970 that is not whole. */
#define COUNT_SCALE 9

#define CONVERTER(name)                                                                                                \
    static bool name(__attribute__((unused)) const struct value_conversion *conversion,                                \
                     __attribute__((unused)) struct arena *arena, __attribute__((unused)) const struct column *from,   \
                     __attribute__((unused)) struct column *to, __attribute__((unused)) uint32_t slot)

CONVERTER(never) { return false; }

/* For the pairs of types that need no faster or stricter rule than a sink's. 0.1 fits a FLOAT, which is spelled so. */
CONVERTER(exactly) {
    return value_convert_exactly(
        arena, (struct exactness){conversion->rules->zone, .floats_are_digits = true, .doubles_as_printed = true}, to,
        from, slot);
}

static bool is_within(int64_t value, int64_t most) { return value >= -most && value <= most; }

static bool put_i64(struct column *to, uint32_t slot, int64_t value) {
    column_set_i64(to, slot, value);
    return true;
}

static bool put_i128(struct column *to, uint32_t slot, int128_t value) {
    column_set_i128(to, slot, value);
    return true;
}

/* Numbers */

static bool put_integer(struct column *to, uint32_t slot, int64_t value) {
    enum type_id id = to->type->id == TYPE_INTERVAL_MONTH ? TYPE_INT : to->type->id;
    return integer_fits(id, value) && put_i64(to, slot, value);
}

CONVERTER(integer_to_integer) { return put_integer(to, slot, from->i64[slot]); }

/* Beyond 2^53, even a DOUBLE that holds the number is written with other digits, which only the user may choose. */
CONVERTER(integer_to_real) {
    int64_t value = from->i64[slot];
    double real = to->type->id == TYPE_FLOAT ? (float)value : (double)value;
    bool fits = is_within(value, LARGEST_WHOLE_FLOAT) ||
                ((int128_t)real == value && (is_within(value, LARGEST_WHOLE_DOUBLE) || !type_is_inferred(to->type)));
    if (fits) column_set_f64(to, slot, real);
    return fits;
}

/* A larger real may be a whole number that was rounded when it was written, so it does not fit. */
CONVERTER(real_to_integer) {
    double value = from->f64[slot];
    int64_t most = from->type->id == TYPE_FLOAT ? LARGEST_WHOLE_FLOAT : LARGEST_WHOLE_DOUBLE;
    return fabs(value) <= (double)most && (double)(int64_t)value == value && put_integer(to, slot, (int64_t)value);
}

static value_converter *number_converter(const struct type *from, const struct type *to) {
    if (from->id == TYPE_DECIMAL || to->id == TYPE_DECIMAL)
        return to->id == from->id && to->scale == from->scale && to->precision >= from->precision ? NULL : exactly;
    if (from->layout != to->layout) return type_is_integer(from) ? integer_to_real : real_to_integer;
    return to->id >= from->id ? NULL : type_is_integer(from) ? integer_to_integer : exactly;
}

/* Text */

CONVERTER(binary_to_text) {
    if (!utf8_is_valid(from->str[slot])) return false;
    column_set_str(to, slot, from->str[slot]);
    return true;
}

CONVERTER(text_to_time) { return value_read_text(conversion->rules, from->str[slot], to, slot); }

/* Only text that is spelled as a decimal prints: `12.50`, but not `012.5` or `1e3`. */
CONVERTER(text_to_decimal) {
    struct str text = from->str[slot];
    const char *point = text.length ? memchr(text.data, '.', text.length) : NULL;
    struct decimal value = {.scale = point ? (int)MIN(text.data + text.length - point - 1, DECIMAL_MAX_PRECISION) : 0};
    char spelled[DECIMAL_TEXT_MAX];
    return decimal_parse(text, DECIMAL_MAX_PRECISION, value.scale, &value.unscaled) == DECIMAL_OK &&
           str_equal(text, (struct str){spelled, (size_t)(decimal_put(spelled, value) - spelled)}) &&
           decimal_keeps_digits(text, to->type->precision, to->type->scale) &&
           decimal_rescale(value, to->type->precision, to->type->scale, ROUND_DOWN, &value.unscaled) &&
           put_i128(to, slot, value.unscaled);
}

CONVERTER(text_to_real) {
    struct str text = from->str[slot];
    return (str_equal(text, STR("NaN")) || str_equal(text, STR("Infinity")) || str_equal(text, STR("-Infinity"))) &&
           value_read_text(conversion->rules, text, to, slot);
}

/* As in JSON, text is no boolean and no number, except a decimal, NaN or an infinity. */
static value_converter *text_converter(const struct type *to) {
    if (type_is_datetime(to) || type_is_interval(to)) return text_to_time;
    if (to->id == TYPE_DECIMAL) return text_to_decimal;
    return type_is_floating(to) ? text_to_real : to->id == TYPE_BINARY ? NULL : never;
}

/* Times */

CONVERTER(count_to_time) { return value_read_count(conversion->rules, from->i64[slot], to, slot); }

/* Spark takes a plain Avro number as milliseconds. So does weir, where it can be nothing else. */
CONVERTER(millis_to_timestamp) {
    int64_t count = from->i64[slot];
    return (!count || (is_within(count, MOST_PLAIN_MILLIS) && !is_within(count, LEAST_PLAIN_MILLIS))) &&
           put_i64(to, slot, count * US_PER_MS);
}

/* A FLOAT, DOUBLE or DECIMAL without an exponent or final zeros, so that 2.0260301E7 is 20260301. Empty for NaN. */
static struct str plain_digits(const struct column *from, uint32_t slot, char room[DECIMAL_TEXT_MAX]) {
    struct decimal value = {.scale = from->type->id == TYPE_DECIMAL ? from->type->scale : COUNT_SCALE};
    char *end = from->type->id == TYPE_DECIMAL ? decimal_put(room, (struct decimal){from->i128[slot], value.scale})
                : from->type->id == TYPE_FLOAT ? float_put(room, (float)from->f64[slot])
                                               : double_put(room, from->f64[slot]);
    if (decimal_parse((struct str){room, (size_t)(end - room)}, DECIMAL_MAX_PRECISION, value.scale, &value.unscaled) !=
        DECIMAL_OK)
        return STR("");
    for (; value.scale && value.unscaled % 10 == 0; value.scale--) value.unscaled /= 10;
    return (struct str){room, (size_t)(decimal_put(room, value) - room)};
}

CONVERTER(number_to_time) {
    char room[DECIMAL_TEXT_MAX] = {0};
    struct str digits = plain_digits(from, slot, room);
    return digits.length && value_read_number(conversion->rules, digits, to, slot);
}

CONVERTER(timestamp_to_timestamp) {
    const struct time_zone *zone = conversion->clock_zone;
    int64_t us = from->i64[slot];
    return put_i64(to, slot,
                   to->type->id == TYPE_TIMESTAMP ? time_zone_to_utc(zone, us) : time_zone_to_local(zone, us));
}

static value_converter *time_converter(const struct decoder *decoder, const struct value_conversion *conversion,
                                       const struct type *from, const struct type *to) {
    bool has_format = to->id == TYPE_DATE ? conversion->rules->date : conversion->rules->timestamp;
    if (type_is_numeric(from) && type_is_inferred(to) && !has_format) return never;
    bool counts_millis =
        decoder->format->capabilities & FORMAT_COUNTS_MILLIS && to->id != TYPE_DATE && !conversion->rules->timestamp;
    if (type_is_integer(from)) return counts_millis ? millis_to_timestamp : count_to_time;
    if (type_is_numeric(from)) return number_to_time;
    if (!type_is_datetime(from)) return never;
    if (from->id == TYPE_DATE || to->id == TYPE_DATE) return exactly;
    return conversion->clock_zone == time_zone_utc() ? NULL : timestamp_to_timestamp;
}

static value_converter *converter_for(const struct decoder *decoder, const struct value_conversion *conversion,
                                      const struct type *from, const struct type *to) {
    if (type_is_numeric(from) && type_is_numeric(to)) return number_converter(from, to);
    if (from->id == to->id) return NULL;
    if (to->id == TYPE_STRING && from->id == TYPE_BINARY) return binary_to_text;
    /* As text, 9 would come after 10. */
    if (to->id == TYPE_STRING) return to->inferred && to->inferred->is_ordered ? never : exactly;
    if (from->id == TYPE_STRING) return text_converter(to);
    if (type_is_datetime(to)) return time_converter(decoder, conversion, from, to);
    /* Neither Avro nor Parquet has intervals, so weir and Spark write them as integers. */
    if (type_is_interval(to) && type_is_integer(from)) return to->id == TYPE_INTERVAL_TIME ? NULL : integer_to_integer;
    return never;
}

struct value_conversion value_conversion_for(const struct decoder *decoder, const struct value_rules *rules,
                                             const struct type *from, const struct type *to) {
    struct value_conversion conversion = {.rules = rules, .clock_zone = decoder->clock_zone};
    conversion.convert = converter_for(decoder, &conversion, from, to);
    return conversion;
}

/* The text that was read as a time, for messages; empty if the conversion read none. */
static struct str time_text(struct arena *arena, const struct column *from, uint32_t slot, const struct type *to) {
    if (!type_is_datetime(to)) return STR("");
    if (from->type->id == TYPE_STRING) return from->str[slot];
    char *room = arena_zalloc(arena, DECIMAL_TEXT_MAX);
    if (type_is_integer(from->type)) return (struct str){room, (size_t)(int64_put(room, from->i64[slot]) - room)};
    return type_is_numeric(from->type) ? plain_digits(from, slot, room) : STR("");
}

const char *value_conversion_problem(const struct value_conversion *conversion, struct arena *arena, const char *path,
                                     const struct column *from, uint32_t slot, const struct type *to) {
    const struct value_rules *rules = conversion->rules;
    if (conversion->convert == binary_to_text)
        return value_misfit_message(arena, rules, path, to, "bytes that are not UTF-8", STR(""),
                                    "declare it as BINARY");
    struct buffer shown = {.arena = arena};
    json_append_value(&shown, from, slot, (struct json_style){.zone = rules->zone});
    struct str json = buffer_str(&shown), time = time_text(arena, from, slot, to);
    return value_misfit_message(arena, rules, path, to, value_excerpt(arena, json), time.length ? time : json,
                                time.length ? NULL : MISFIT_ADVICE);
}

bool value_conversion_needs_option(const struct value_conversion *conversion, struct arena *arena,
                                   const struct column *from, uint32_t slot, const struct type *to) {
    struct str time = time_text(arena, from, slot, to);
    return time.length && time_needs_option(arena, conversion->rules, to, time);
}
