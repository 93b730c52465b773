#include "connectors/common/formats/debezium/connect_values.h"

#include "core/data/big_endian.h"
#include "core/text/base64.h"
#include "core/text/decimal.h"
#include "core/text/exact_number.h"
#include "core/text/number_text.h"
#include "core/time/calendar.h"
#include "core/time/time_text.h"

#include <inttypes.h>

#define LONGEST_UNSCALED 512
/* The years -9999 to 9999, which every reader takes. */
#define FIRST_DAY INT64_C(-4371587)
#define LAST_DAY INT64_C(2932896)
#define NS_PER_SECOND INT64_C(1000000000)

/* Decimals */

/* Divides the magnitude by 10 in place, and returns the remainder. */
static unsigned take_digit(uint8_t *bytes, size_t length) {
    unsigned rest = 0;
    for (size_t i = 0; i < length; i++) {
        rest = rest * 256 + bytes[i];
        bytes[i] = (uint8_t)(rest / 10);
        rest %= 10;
    }
    return rest;
}

struct str connect_decimal_text(struct arena *arena, struct str unscaled, int64_t scale) {
    if (!unscaled.length || unscaled.length > LONGEST_UNSCALED) return (struct str){0};
    uint8_t bytes[LONGEST_UNSCALED];
    bool is_negative = (int8_t)unscaled.data[0] < 0;
    for (size_t i = unscaled.length, carry = is_negative; i-- > 0; carry >>= 8) {
        carry += (uint8_t)(is_negative ? ~unscaled.data[i] : unscaled.data[i]);
        bytes[i] = (uint8_t)carry;
    }
    bool is_plain = scale >= -LONGEST_UNSCALED && scale <= LONGEST_UNSCALED;
    size_t fraction = is_plain && scale > 0 ? (size_t)scale : 0, zeros = is_plain && scale < 0 ? (size_t)-scale : 0;
    size_t size = 3 * unscaled.length + fraction + zeros + strlen("-0.");
    char *end = (char *)arena_alloc(arena, size) + size, *at = end;
    for (size_t first = 0, digits = 0;; digits++) {
        while (first < unscaled.length && !bytes[first]) first++;
        if (first == unscaled.length && digits > fraction) break;
        if (!digits && first < unscaled.length) at = memset(at - zeros, '0', zeros);
        if (digits && digits == fraction) *--at = '.';
        *--at = (char)('0' + take_digit(bytes + first, unscaled.length - first));
    }
    if (is_negative) *--at = '-';
    struct str text = {at, (size_t)(end - at)};
    return is_plain ? text : str_of(arena_printf(arena, "%.*sE%" PRId64, STR_ARGS(text), -scale));
}

/* One column that is being converted. */
struct reading {
    struct arena *arena;
    const struct connect_type *type;
    const struct column *wire;
    struct column *values;
    struct column *texts; /* For what `values` cannot hold; NULL until there is any. */
};

static void put_text(struct reading *reading, uint32_t slot, struct str text) {
    bool is_text = reading->values->type->id == TYPE_STRING;
    if (!is_text && !reading->texts)
        reading->texts = column_new(reading->arena, type_of(TYPE_STRING), reading->wire->size);
    column_set_str(is_text ? reading->values : reading->texts, slot, text);
}

static void put_number(struct reading *reading, uint32_t slot, struct str text) {
    const struct type *to = reading->values->type;
    int128_t unscaled;
    double real;
    if (to->id == TYPE_DOUBLE && double_parse(text, &real))
        column_set_f64(reading->values, slot, real);
    else if (to->id == TYPE_DECIMAL && decimal_parse(text, to->precision, to->scale, &unscaled) == DECIMAL_OK &&
             decimal_keeps_digits(text, to->precision, to->scale))
        column_set_i128(reading->values, slot, unscaled);
    else
        put_text(reading, slot, text);
}

static void put_decimal(struct reading *reading, uint32_t slot, struct str bytes, int64_t scale) {
    const struct type *to = reading->values->type;
    int128_t unscaled;
    if (LIKELY(to->id == TYPE_DECIMAL && to->scale == scale && bytes.length && big_endian_read(bytes, &unscaled) &&
               decimal_fits(unscaled, to->precision))) {
        column_set_i128(reading->values, slot, unscaled);
        return;
    }
    struct str text = connect_decimal_text(reading->arena, bytes, scale);
    if (text.length) {
        put_number(reading, slot, text);
        return;
    }
    char *encoded = arena_alloc(reading->arena, base64_encoded_size(bytes.length));
    int length = (int)(base64_encode(encoded, bytes) - encoded);
    put_text(reading, slot,
             str_of(arena_printf(reading->arena, "base64 %.*s, scale %" PRId64, length, encoded, scale)));
}

/* Times */

const char *connect_infinity(int64_t count, bool is_days) {
    if (is_days) return count > 2146000000 ? "infinity" : count < -2146000000 ? "-infinity" : NULL;
    /* The counts within 10^11 of either limit are taken as infinite. */
    return count > INT64_MAX - 100 * NS_PER_SECOND   ? "infinity"
           : count < INT64_MIN + 100 * NS_PER_SECOND ? "-infinity"
                                                     : NULL;
}

static bool put_time(struct reading *reading, uint32_t slot, int64_t value) {
    int64_t day = reading->values->type->id == TYPE_DATE ? value : floor_div(value, US_PER_DAY);
    if (day < FIRST_DAY || day > LAST_DAY) return false;
    column_set_i64(reading->values, slot, value);
    return true;
}

static bool count_to_us(int64_t count, int64_t unit_ns, int64_t *us) {
    if (unit_ns > 1) return !__builtin_mul_overflow(count, unit_ns / 1000, us);
    *us = floor_div(count, 1000);
    return true;
}

static void put_count(struct reading *reading, uint32_t slot, int64_t count) {
    bool is_days = reading->type->meaning == CONNECT_DATE;
    const char *text = connect_infinity(count, is_days);
    int64_t value = count;
    if (!text && (is_days || count_to_us(count, reading->type->unit_ns, &value)) && put_time(reading, slot, value))
        return;
    put_text(reading, slot, str_of(text ? text : arena_printf(reading->arena, "%" PRId64 " since 1970", count)));
}

/* MySQL's may be negative, or more than a day. */
static void put_time_of_day(struct reading *reading, uint32_t slot, int64_t count) {
    int64_t us, unit_ns = reading->type->unit_ns;
    if (reading->values->type->id != TYPE_STRING && count_to_us(count, unit_ns, &us)) {
        column_set_i64(reading->values, slot, us);
        return;
    }
    uint64_t size = count < 0 ? -(uint64_t)count : (uint64_t)count, per_second = (uint64_t)(NS_PER_SECOND / unit_ns);
    uint64_t seconds = size / per_second;
    struct str text = str_of(arena_printf(reading->arena, "%s%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64 ".%09" PRIu64,
                                          count < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60, seconds % 60,
                                          size % per_second * (uint64_t)unit_ns));
    while (text.data[text.length - 1] == '0') text.length--;
    text.length -= text.data[text.length - 1] == '.';
    put_text(reading, slot, text);
}

static void put_iso(struct reading *reading, uint32_t slot, struct str text) {
    enum type_id id = reading->values->type->id;
    struct str date = {text.data, text.length - (text.length && text.data[text.length - 1] == 'Z')};
    int64_t value;
    bool is_time = id == TYPE_DATE        ? date_parse(date, &value)
                   : id == TYPE_TIMESTAMP ? timestamp_parse_dated(text, time_zone_utc(), &value)
                                          : timestamp_ntz_parse(text, &value);
    if (!is_time || !put_time(reading, slot, value)) put_text(reading, slot, text);
}

/* Columns */

static void put_value(struct reading *reading, uint32_t slot) {
    const struct column *wire = reading->wire;
    switch (reading->type->meaning) {
    case CONNECT_DECIMAL:
        if (wire->type->id == TYPE_STRING)
            put_number(reading, slot, wire->str[slot]);
        else
            put_decimal(reading, slot, wire->str[slot], reading->type->scale);
        break;
    case CONNECT_VARIABLE_DECIMAL:
        put_decimal(reading, slot, wire->children[type_find_field(wire->type, "value")].str[slot],
                    wire->children[type_find_field(wire->type, "scale")].i64[slot]);
        break;
    case CONNECT_DATE:
    case CONNECT_TIMESTAMP: put_count(reading, slot, wire->i64[slot]); break;
    case CONNECT_TIME: put_time_of_day(reading, slot, wire->i64[slot]); break;
    default: put_iso(reading, slot, wire->str[slot]); break;
    }
}

/* A decimal may have more digits than any of weir's types, so it goes straight to the one that is wanted. */
static const struct type *type_to_read(struct arena *arena, const struct connect_type *type,
                                       const struct type *wanted) {
    if (type->meaning == CONNECT_TIME && wanted->id == TYPE_INTERVAL_TIME) return type_of(TYPE_BIGINT);
    if (type->meaning != CONNECT_DECIMAL && type->meaning != CONNECT_VARIABLE_DECIMAL)
        return connect_type_stated(arena, type);
    if (type_is_integer(wanted)) return type_decimal(arena, DECIMAL_MAX_PRECISION, 0);
    return wanted->id == TYPE_DECIMAL ? wanted : type_of(type_is_floating(wanted) ? TYPE_DOUBLE : TYPE_STRING);
}

static struct column union_of(const struct reading *reading) {
    const struct field members[] = {{"member0", reading->values->type}, {"member1", reading->texts->type}};
    const struct column children[] = {*reading->values, *reading->texts};
    return (struct column){type_struct(reading->arena, members, COUNT_OF(members)), reading->wire->size,
                           .valid = reading->wire->valid,
                           .children = arena_copy(reading->arena, children, sizeof children)};
}

static struct column nested_values(struct arena *arena, const struct connect_type *type, const struct column *wire,
                                   const struct type *wanted) {
    struct column column = *wire;
    const struct type *own = wire->type;
    struct field *fields = arena_copy(arena, own->fields, own->field_count * sizeof *fields);
    column.children = ARENA_ARRAY(arena, struct column, own->field_count);
    for (size_t i = 0; i < own->field_count; i++) {
        int place = wanted->id != own->id    ? -1
                    : own->id == TYPE_STRUCT ? type_find_field(wanted, fields[i].name)
                                             : (int)i;
        column.children[i] = connect_values(arena, &type->children[i], &wire->children[i],
                                            place < 0 ? NULL : wanted->fields[place].type);
        fields[i].type = column.children[i].type;
    }
    column.type = type_nested(arena, own->id, fields, own->field_count);
    return column;
}

struct column connect_values(struct arena *arena, const struct connect_type *type, const struct column *wire,
                             const struct type *wanted) {
    if (!wanted) wanted = type_of(TYPE_VOID);
    if (!type->meaning) return type->children ? nested_values(arena, type, wire, wanted) : *wire;
    if (type_is_integer(wanted) && type_is_integer(wire->type)) return *wire;
    struct reading reading = {arena, type, wire, column_new(arena, type_to_read(arena, type, wanted), wire->size)};
    for (uint32_t slot = 0; slot < wire->size; slot++)
        if (wire->valid[slot]) put_value(&reading, slot);
    return reading.texts ? union_of(&reading) : *reading.values;
}
