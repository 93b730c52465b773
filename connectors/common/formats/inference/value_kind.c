#include "connectors/common/formats/inference/value_kind.h"

#include "core/text/exact_number.h"
#include "core/text/number_text.h"

#include <strings.h>

#define WHOLE_KINDS (KIND_SMALL | KIND_LONG | KIND_HUGE)
#define FRACTION_KINDS (KIND_FRACTION | KIND_PRECISE | KIND_EXTREME)
#define LONGEST_FRACTION 80
#define DATE_LENGTH 10

static const struct type huge_type = {TYPE_DECIMAL, LAYOUT_I128, .precision = DECIMAL_MAX_PRECISION};
static const struct type precise_type = {TYPE_DECIMAL, LAYOUT_I128, .precision = DECIMAL_MAX_PRECISION, .scale = 18};

static const char *skip_digits(const char *at, const char *end) {
    while (at < end && is_digit(*at)) at++;
    return at;
}

static unsigned kind_of_whole(struct str text, size_t digits) {
    int64_t value;
    if (digits <= PLAIN_NUMBER_DIGITS) return KIND_SMALL;
    if (!int64_parse(text, &value)) return digits <= DECIMAL_MAX_PRECISION ? KIND_HUGE : KIND_TEXT;
    return value >= -LARGEST_SMALL && value <= LARGEST_SMALL ? KIND_SMALL : KIND_LONG;
}

static unsigned kind_of_fraction(struct str text, char mark) {
    char pointed[LONGEST_FRACTION];
    if (text.length > sizeof(pointed)) return KIND_TEXT;
    bool has_exponent = false;
    for (size_t i = 0; i < text.length; i++) {
        pointed[i] = (char)(text.data[i] == mark ? '.' : text.data[i]);
        has_exponent |= text.data[i] > '9';
    }
    if (text.length <= PLAIN_NUMBER_DIGITS && !has_exponent) return KIND_FRACTION;
    text.data = pointed;
    double value;
    bool fits_decimal = decimal_keeps_digits(text, precise_type.precision, precise_type.scale);
    if (double_parse(text, &value) && double_keeps_digits(text, value))
        return fits_decimal ? KIND_FRACTION : KIND_EXTREME;
    return fits_decimal ? KIND_PRECISE : KIND_TEXT;
}

/* Programs write an exponent with a sign or after a fraction; `1e5` and `2E10` are more likely codes. */
static bool is_exponent(const char *at, const char *end, bool after_fraction) {
    if ((*at++ | 0x20) != 'e' || at == end) return false;
    bool has_sign = *at == '-' || *at == '+';
    int64_t power;
    return (has_sign || after_fraction) && int64_parse((struct str){at, (size_t)(end - at)}, &power) && power > -300 &&
           power < 290;
}

/* A plus sign or a needless zero in front marks a telephone number or a code. */
static unsigned kind_of_number(struct str text, char mark) {
    const char *end = text.data + text.length, *first = text.data + (text.data[0] == '-');
    const char *at = skip_digits(first, end);
    size_t whole = (size_t)(at - first);
    if ((whole > 1 && *first == '0') || str_equal(text, STR("-0"))) return KIND_TEXT;
    if (at == end) return whole ? kind_of_whole(text, whole) : KIND_TEXT;
    bool has_fraction = *at == mark && at + 1 < end && is_digit(at[1]);
    if (has_fraction) at = skip_digits(at + 1, end);
    if (at == first || (at < end && !is_exponent(at, end, has_fraction))) return KIND_TEXT;
    return kind_of_fraction(text, mark);
}

static bool reads_as(const struct value_rules *rules, enum type_id id, struct str text) {
    int64_t value;
    uint8_t valid;
    struct column column = {.type = type_of(id), .size = 1, .valid = &valid, .i64 = &value};
    return value_read_time(rules, text, &column, 0);
}

static unsigned kind_by_pattern(const struct value_rules *rules, struct str text) {
    if (rules->date && rules->date->pattern && reads_as(rules, TYPE_DATE, text)) return KIND_DATE;
    if (rules->timestamp && rules->timestamp->pattern && reads_as(rules, TYPE_TIMESTAMP, text)) return KIND_TIMESTAMP;
    return KIND_TEXT;
}

static bool is_finer_than_micros(struct str text) {
    const char *end = text.data + text.length, *point = memchr(text.data, '.', text.length);
    for (const char *at = point ? point + 1 : end; at < end && is_digit(*at); at++)
        if (at - point > 6 && *at != '0') return true;
    return false;
}

/* The readers take more, such as `2026-3`, which is as likely a code. */
static unsigned kind_of_time(const struct value_rules *rules, struct str text) {
    if (text.length < DATE_LENGTH || text.data[4] != '-' || text.data[7] != '-' || !is_digit(text.data[9]))
        return KIND_TEXT;
    if (text.length == DATE_LENGTH) return !rules->date && reads_as(rules, TYPE_DATE, text) ? KIND_DATE : KIND_TEXT;
    if (!memchr(text.data, ':', text.length) || is_finer_than_micros(text)) return KIND_TEXT;
    return !rules->timestamp && reads_as(rules, TYPE_TIMESTAMP, text) ? KIND_TIMESTAMP : KIND_TEXT;
}

unsigned kind_of_cell(const struct value_rules *rules, char decimal_mark, struct str text) {
    text = str_trim_blanks(text);
    if (!text.length) return 0;
    unsigned kind = kind_of_number(text, decimal_mark);
    if (kind == KIND_TEXT) kind = kind_by_pattern(rules, text);
    if (kind == KIND_TEXT) kind = kind_of_time(rules, text);
    return kind == KIND_TEXT && (str_is_word(text, "true") || str_is_word(text, "false")) ? KIND_BOOLEAN : kind;
}

unsigned kind_of_json(const struct value_rules *rules, struct str value) {
    switch (value.data[0]) {
    case 'n': return 0;
    case '{': return KIND_OBJECT;
    case '[': return KIND_ARRAY;
    case 't':
    case 'f': return KIND_BOOLEAN;
    case '"': return kind_by_pattern(rules, (struct str){value.data + 1, value.length - 2});
    default: break;
    }
    const char *end = value.data + value.length, *first = value.data + (value.data[0] == '-');
    if (skip_digits(first, end) == end) return kind_of_whole(value, (size_t)(end - first));
    return kind_of_fraction(value, '.');
}

static bool is_among(unsigned kinds, unsigned allowed) { return !(kinds & ~allowed); }

const struct type *type_for_kinds(const struct value_rules *rules, unsigned kinds, bool is_delimited) {
    kinds &= ~(unsigned)KIND_NAMED;
    if (!kinds) return type_of(TYPE_VOID);
    kinds = kinds == KIND_NULL_WORD ? KIND_TEXT : kinds & ~(unsigned)KIND_NULL_WORD;
    if (kinds == KIND_BOOLEAN) return type_of(TYPE_BOOLEAN);
    if (kinds == KIND_DATE) return type_of(TYPE_DATE);
    if (kinds == KIND_TIMESTAMP || (kinds == (KIND_DATE | KIND_TIMESTAMP) && !rules->date && !rules->timestamp))
        return type_of(TYPE_TIMESTAMP);
    if (is_among(kinds, KIND_SMALL | KIND_LONG)) return type_of(TYPE_BIGINT);
    /* In CSV, so many digits are an id. */
    if (is_among(kinds, WHOLE_KINDS)) return is_delimited ? type_of(TYPE_STRING) : &huge_type;
    if (is_among(kinds, KIND_SMALL | KIND_FRACTION | KIND_EXTREME)) return type_of(TYPE_DOUBLE);
    if (is_among(kinds, KIND_SMALL | KIND_LONG | KIND_FRACTION | KIND_PRECISE)) return &precise_type;
    return type_of(TYPE_STRING);
}

const struct type *type_to_widen_by(const struct value_rules *rules, const struct type *known, unsigned kinds) {
    if (known->id == TYPE_DATE) return type_for_kinds(rules, (kinds & KIND_TIMESTAMP) | KIND_DATE, false);
    if (!type_is_integer(known)) return type_of(TYPE_VOID);
    if (kinds & KIND_HUGE) return &huge_type;
    if (kinds & KIND_PRECISE) return &precise_type;
    return type_for_kinds(rules, kinds & (kinds & KIND_LONG ? KIND_LONG : FRACTION_KINDS), false);
}

bool type_keeps_kind(const struct type *type, unsigned kind) {
    switch (type->id) {
    case TYPE_VOID: return false;
    case TYPE_BOOLEAN: return kind == KIND_BOOLEAN;
    case TYPE_INT:
    case TYPE_BIGINT: return kind & (KIND_SMALL | KIND_LONG);
    case TYPE_DOUBLE: return kind & (KIND_SMALL | KIND_FRACTION | KIND_EXTREME);
    case TYPE_DECIMAL: return kind & (type->scale ? WHOLE_KINDS | FRACTION_KINDS : WHOLE_KINDS);
    case TYPE_DATE: return kind == KIND_DATE;
    case TYPE_TIMESTAMP: return kind & (KIND_DATE | KIND_TIMESTAMP);
    default: return true;
    }
}
