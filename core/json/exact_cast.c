#include "core/json/exact_cast.h"

#include "core/json/json_read.h"
#include "core/json/json_write.h"
#include "core/text/decimal.h"
#include "core/text/number_text.h"
#include "core/values/value_read.h"

#include <math.h>

static bool is_exact_number(const struct type *type) { return type_is_integer(type) || type->id == TYPE_DECIMAL; }

bool type_holds_all(const struct type *to, const struct type *from) {
    if (to->id == TYPE_DOUBLE && from->id != TYPE_DOUBLE)
        return from->id == TYPE_FLOAT || (type_is_integer(from) && from->id != TYPE_BIGINT);
    if (to->id == TYPE_DECIMAL)
        return is_exact_number(from) && type_whole_digits(from) <= type_whole_digits(to) && from->scale <= to->scale;
    return type_is_integer(from) && type_is_integer(to) ? from->id <= to->id : type_equal(from, to);
}

bool type_holds_some(const struct type *to, const struct type *from) {
    if (from->id == TYPE_VOID || from->id == to->id) return true;
    if (to->id == TYPE_STRING) return from->id != TYPE_BINARY;
    if (type_is_datetime(to) && type_is_datetime(from)) return to->id == TYPE_DATE || from->id == TYPE_DATE;
    return type_is_numeric(to) && type_is_numeric(from);
}

/* The DOUBLE with the digits by which a FLOAT is shown. */
static double float_digits(float value) {
    char text[NUMBER_TEXT_MAX];
    double digits;
    return double_parse((struct str){text, (size_t)(float_put(text, value) - text)}, &digits) ? digits : value;
}

static struct decimal decimal_at(const struct column *column, uint32_t slot) {
    return (struct decimal){column->type->id == TYPE_DECIMAL ? column->i128[slot] : column->i64[slot],
                            column->type->scale};
}

static bool digits_of(struct exactness exactness, double value, int precision, int scale, int128_t *unscaled) {
    if (!exactness.doubles_as_printed) return decimal_from_double(value, precision, scale, unscaled);
    char text[NUMBER_TEXT_MAX];
    return decimal_parse((struct str){text, (size_t)(double_put(text, value) - text)}, precision, scale, unscaled) ==
           DECIMAL_OK;
}

static bool to_floating(struct exactness exactness, struct column *to, const struct column *from, uint32_t slot) {
    double value;
    if (type_is_floating(from->type)) {
        value = from->f64[slot];
    } else {
        struct decimal number = decimal_at(from, slot);
        int128_t back;
        value = decimal_to_double(number);
        if (!decimal_fits(number.unscaled, PLAIN_NUMBER_DIGITS) &&
            (!digits_of(exactness, value, DECIMAL_MAX_PRECISION, number.scale, &back) || back != number.unscaled))
            return false;
    }
    if (to->type->id == TYPE_FLOAT && !isnan(value)) {
        float narrow = (float)value;
        if (narrow != value && !(exactness.floats_are_digits && float_digits(narrow) == value)) return false;
        value = narrow;
    }
    column_set_f64(to, slot, value);
    return true;
}

static bool to_exact_number(struct exactness exactness, struct column *to, const struct column *from, uint32_t slot) {
    const struct type *type = to->type;
    int precision = type_whole_digits(type) + type->scale;
    struct decimal result = {.scale = type->scale};
    if (type_is_floating(from->type)) {
        double value = from->type->id == TYPE_FLOAT ? float_digits((float)from->f64[slot]) : from->f64[slot];
        if (!digits_of(exactness, value, precision, type->scale, &result.unscaled) ||
            decimal_to_double(result) != value)
            return false;
    } else if (!decimal_rescale(decimal_at(from, slot), precision, type->scale, ROUND_DOWN, &result.unscaled) ||
               (type->scale < from->type->scale && decimal_compare(result, decimal_at(from, slot)) != 0)) {
        return false;
    }
    if (type->id == TYPE_DECIMAL) {
        column_set_i128(to, slot, result.unscaled);
        return true;
    }
    int64_t whole = (int64_t)result.unscaled;
    if (whole != result.unscaled || !integer_fits(type->id, whole)) return false;
    column_set_i64(to, slot, whole);
    return true;
}

/* One of the two is a DATE. */
static bool to_datetime(const struct time_zone *zone, struct column *to, const struct column *from, uint32_t slot) {
    bool is_instant = to->type->id == TYPE_TIMESTAMP || from->type->id == TYPE_TIMESTAMP;
    bool makes_date = to->type->id == TYPE_DATE;
    const struct time_zone *clock = is_instant ? zone : NULL;
    int64_t value = from->i64[slot], start_us;
    int64_t day = makes_date ? floor_div(time_zone_to_local(clock, value), US_PER_DAY) : value;
    if (!time_zone_day_start(clock, day, &start_us) || (makes_date && start_us != value)) return false;
    column_set_i64(to, slot, makes_date ? day : start_us);
    return true;
}

static struct str json_text(struct arena *arena, const struct time_zone *zone, const struct column *column,
                            uint32_t slot) {
    struct buffer json = {.arena = arena};
    json_append_value(&json, column, slot, (struct json_style){.zone = zone});
    return *buffer_text(&json) == '"' ? json_string_text(arena, buffer_str(&json)) : buffer_str(&json);
}

bool value_convert_exactly(struct arena *arena, struct exactness exactness, struct column *to,
                           const struct column *from, uint32_t slot) {
    if (!type_holds_some(to->type, from->type)) return false;
    if (type_is_floating(to->type)) return to_floating(exactness, to, from, slot);
    if (is_exact_number(to->type)) return to_exact_number(exactness, to, from, slot);
    if (from->type->id == to->type->id)
        column_copy_value(arena, to, slot, from, slot);
    else if (to->type->id == TYPE_STRING)
        column_set_str(to, slot, json_text(arena, exactness.zone, from, slot));
    else
        return to_datetime(exactness.zone, to, from, slot);
    return true;
}
