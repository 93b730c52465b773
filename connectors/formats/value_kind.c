#include "connectors/formats/value_kind.h"

#include "core/number_text.h"

#include <math.h>
#include <strings.h>

#define WHOLE_KINDS (KIND_SMALL | KIND_LONG | KIND_HUGE)
/* No double needs more to be written, so a longer number is not one. */
#define DOUBLE_DIGITS 17
#define DATE_LENGTH 10

static const struct type huge_type = {TYPE_DECIMAL, LAYOUT_I128, .precision = DECIMAL_MAX_PRECISION};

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

static size_t significant_digits(const char *at, const char *end) {
    while (at < end && (*at < '1' || *at > '9')) at++;
    while (at < end && (end[-1] < '1' || end[-1] > '9')) end--;
    size_t count = 0;
    for (; at < end; at++) count += is_digit(*at);
    return count;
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
    if (at == first || whole > DOUBLE_DIGITS || (at < end && !is_exponent(at, end, has_fraction))) return KIND_TEXT;
    return significant_digits(first, at) <= DOUBLE_DIGITS ? KIND_FRACTION : KIND_TEXT;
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

/* The readers take more, such as `2026-3`, which is as likely a code. */
static unsigned kind_of_time(const struct value_rules *rules, struct str text) {
    if (text.length < DATE_LENGTH || text.data[4] != '-' || text.data[7] != '-' || !is_digit(text.data[9]))
        return KIND_TEXT;
    if (text.length == DATE_LENGTH) return !rules->date && reads_as(rules, TYPE_DATE, text) ? KIND_DATE : KIND_TEXT;
    bool has_minutes = memchr(text.data, ':', text.length) != NULL;
    return has_minutes && !rules->timestamp && reads_as(rules, TYPE_TIMESTAMP, text) ? KIND_TIMESTAMP : KIND_TEXT;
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
    double number;
    return double_parse(value, &number) && isinf(number) ? KIND_TEXT : KIND_FRACTION;
}

const struct type *type_for_kinds(const struct value_rules *rules, unsigned kinds, bool is_csv) {
    kinds &= ~(unsigned)KIND_NAMED;
    if (kinds == KIND_BOOLEAN) return type_of(TYPE_BOOLEAN);
    if (kinds == KIND_DATE) return type_of(TYPE_DATE);
    if (kinds == KIND_TIMESTAMP || (kinds == (KIND_DATE | KIND_TIMESTAMP) && !rules->date && !rules->timestamp))
        return type_of(TYPE_TIMESTAMP);
    /* In CSV, so many digits are an id. */
    bool all_whole = kinds && !(kinds & ~(unsigned)WHOLE_KINDS) && !(is_csv && (kinds & KIND_HUGE));
    if (all_whole || (kinds | KIND_SMALL) == (KIND_SMALL | KIND_FRACTION))
        return type_widened(type_of(TYPE_INT), kinds);
    return type_of(TYPE_STRING);
}

const struct type *type_widened(const struct type *type, unsigned kinds) {
    if (type->id != TYPE_INT && type->id != TYPE_BIGINT) return type;
    if (kinds & KIND_HUGE) return &huge_type;
    if (type->id == TYPE_BIGINT) return type;
    if (kinds & KIND_LONG) return type_of(TYPE_BIGINT);
    return kinds & KIND_FRACTION ? type_of(TYPE_DOUBLE) : type;
}

bool type_keeps_kind(const struct type *type, unsigned kind) {
    switch (type->id) {
    case TYPE_BOOLEAN: return kind == KIND_BOOLEAN;
    case TYPE_INT:
    case TYPE_BIGINT: return kind & (KIND_SMALL | KIND_LONG);
    case TYPE_DOUBLE: return kind & (KIND_SMALL | KIND_FRACTION);
    case TYPE_DECIMAL: return type->scale || (kind & WHOLE_KINDS);
    case TYPE_DATE: return kind == KIND_DATE;
    case TYPE_TIMESTAMP: return kind & (KIND_DATE | KIND_TIMESTAMP);
    default: return true;
    }
}
