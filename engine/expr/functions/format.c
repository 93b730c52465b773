/* format_string, which follows Java's Formatter, and format_number. */
#include "engine/expr/functions/text.h"

#include "core/text/number_text.h"
#include "core/values/value_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define MOST_WIDTH 10000
#define MOST_DECIMALS 340

/* 0.<digits> times 10^point. Java rounds the shortest digits of a double, where C would round its exact value. */
struct digits {
    char digits[DECIMAL_TEXT_MAX];
    int count, point;
};

/* `text` is a number as a cast spells it. */
static struct digits read_digits(const char *text) {
    struct digits number = {0};
    bool fraction = false;
    for (; *text && *text != 'E'; text++) {
        fraction |= *text == '.';
        if (!is_digit(*text)) continue;
        if (number.count || *text != '0') number.digits[number.count++] = *text;
        number.point += number.count ? !fraction : -fraction;
    }
    if (*text) number.point += (int)strtol(text + 1, NULL, 10);
    if (!number.count) number.point = 1;
    return number;
}

static char digit_at(const struct digits *number, int index) {
    return index >= 0 && index < number->count ? number->digits[index] : '0';
}

/* Keeps `kept` digits, rounding a half up. */
static void round_digits(struct digits *number, int kept) {
    bool up = digit_at(number, kept) >= '5';
    number->count = MAX(MIN(number->count, kept), 0);
    if (!up) return;
    while (number->count && number->digits[number->count - 1] == '9') number->count--;
    if (number->count) {
        number->digits[number->count - 1]++;
    } else {
        number->digits[number->count++] = '1';
        number->point++;
    }
}

/* How digits are laid out: the part of Java's DecimalFormat that is digits between plain texts. */
struct number_shape {
    struct str prefix, suffix;
    int least_whole, least_decimals, most_decimals, group;
};

static void append_in_shape(struct buffer *out, struct digits number, const struct number_shape *shape) {
    int decimals = shape->most_decimals;
    while (decimals > shape->least_decimals && digit_at(&number, number.point + decimals - 1) == '0') decimals--;
    int whole = MAX(MAX(number.count ? number.point : 0, shape->least_whole), !decimals);
    for (int place = whole; place > -decimals; place--) {
        if (place == 0) buffer_append_char(out, '.');
        buffer_append_char(out, digit_at(&number, number.point - place));
        if (shape->group && place > 1 && (place - 1) % shape->group == 0) buffer_append_char(out, ',');
    }
}

static void append_fixed(struct buffer *out, struct digits number, int decimals, bool grouped) {
    round_digits(&number, number.point + decimals);
    append_in_shape(
        out, number,
        &(struct number_shape){
            .least_whole = 1, .least_decimals = decimals, .most_decimals = decimals, .group = grouped ? 3 : 0});
}

static void append_scientific(struct buffer *out, struct digits number, int decimals) {
    round_digits(&number, decimals + 1);
    int exponent = number.point - 1;
    number.point = 1;
    append_fixed(out, number, decimals, false);
    buffer_printf(out, "e%+03d", exponent);
}

/* %[index$][flags][width][.precision]conversion */
struct directive {
    size_t index; /* 0 for the next argument. */
    char flags[12];
    int width, precision; /* -1 when absent. */
    char conversion;
};

static bool has_flag(const struct directive *directive, char flag) { return strchr(directive->flags, flag) != NULL; }

static int read_count(const char **at, const char *end) {
    int count = -1;
    for (; *at < end && is_digit(**at); ++*at) count = MIN(MAX(count, 0) * 10 + (**at - '0'), MOST_WIDTH + 1);
    return count;
}

static bool read_directive(const char **at, const char *end, struct directive *directive) {
    *directive = (struct directive){.precision = -1};
    const char *after = *at;
    int index = read_count(&after, end);
    if (index > 0 && after < end && *after == '$') {
        directive->index = (size_t)index;
        *at = after + 1;
    }
    for (size_t i = 0; *at < end && **at && strchr("-#+ 0,(<", **at) && !has_flag(directive, **at); i++)
        directive->flags[i] = *(*at)++;
    directive->width = read_count(at, end);
    if (*at < end && **at == '.') {
        ++*at;
        if ((directive->precision = read_count(at, end)) < 0) return false;
    }
    if (*at == end) return false;
    directive->conversion = *(*at)++;
    return directive->width <= MOST_WIDTH && directive->precision <= MOST_WIDTH;
}

static void append_repeated(struct buffer *out, char c, int count) {
    for (; count > 0; count--) buffer_append_char(out, c);
}

static void append_signed(struct buffer *out, const struct directive *directive, bool negative, struct str magnitude,
                          bool zeros) {
    bool bracketed = negative && has_flag(directive, '(');
    const char *sign = bracketed                  ? "("
                       : negative                 ? "-"
                       : has_flag(directive, '+') ? "+"
                       : has_flag(directive, ' ') ? " "
                                                  : "";
    buffer_append_text(out, sign);
    if (zeros && has_flag(directive, '0'))
        append_repeated(out, '0', directive->width - (int)(strlen(sign) + magnitude.length + bracketed));
    buffer_append_str(out, magnitude);
    if (bracketed) buffer_append_char(out, ')');
}

static void append_bits(struct buffer *out, const struct directive *directive, const struct column *column,
                        uint32_t slot) {
    bool octal = directive->conversion == 'o';
    uint64_t bits = (uint64_t)column->i64[slot] & (UINT64_MAX >> (64 - (8 << (column->type->id - TYPE_TINYINT))));
    const char *prefix = !has_flag(directive, '#') ? "" : octal ? "0" : "0x";
    int digits = has_flag(directive, '0') ? directive->width - (int)strlen(prefix) : 1;
    buffer_printf(out, octal ? "%s%.*" PRIo64 : "%s%.*" PRIx64, prefix, MAX(digits, 1), bits);
}

/* `text` is the value as a cast spells it. */
static void append_number(struct buffer *out, const struct directive *directive, int conversion, const char *text) {
    bool negative = *text == '-', finite = is_digit(text[negative]);
    int decimals = conversion == 'd' ? 0 : directive->precision < 0 ? 6 : directive->precision;
    struct buffer magnitude = {.arena = out->arena};
    if (!finite)
        buffer_append_text(&magnitude, text + negative);
    else if (conversion == 'e')
        append_scientific(&magnitude, read_digits(text), decimals);
    else
        append_fixed(&magnitude, read_digits(text), decimals, has_flag(directive, ','));
    if (*text == 'N')
        buffer_append_text(out, text);
    else
        append_signed(out, directive, negative, buffer_str(&magnitude), finite);
}

/* Appends to an empty buffer. False when the conversion does not take the value's type. */
static bool append_value(struct buffer *out, const struct directive *directive, const struct column *column,
                         uint32_t slot) {
    const struct type *type = column->type;
    int conversion = tolower((unsigned char)directive->conversion);
    bool valid = column->valid[slot], whole = type_is_integer(type);
    char text[VALUE_TEXT_MAX + 1];
    if (!conversion || !strchr("sbdxofec", conversion)) return false;
    if (conversion == 's' || conversion == 'b' || !valid) {
        if (conversion == 'b')
            buffer_append_text(out, valid && (type->id != TYPE_BOOLEAN || column->i64[slot]) ? "true" : "false");
        else if (valid && (type_is_datetime(type) || type_is_interval(type)))
            buffer_printf(out, "%" PRId64, column->i64[slot]); /* Spark shows the number that it keeps. */
        else
            value_text_append(out, column, slot, NULL);
        if (directive->precision >= 0) out->length = utf8_offset(buffer_str(out), (size_t)directive->precision);
    } else if (conversion == 'f' || conversion == 'e') {
        if (!type_is_numeric(type) || whole) return false;
        *(type_is_floating(type) ? double_put(text, column->f64[slot]) : value_text_put(text, column, slot, NULL)) =
            '\0';
        append_number(out, directive, conversion, text);
    } else if (!whole) {
        return false;
    } else if (conversion == 'd') {
        *int64_put(text, column->i64[slot]) = '\0';
        append_number(out, directive, conversion, text);
    } else if (conversion == 'c') {
        buffer_append_code_point(out, (uint32_t)column->i64[slot]);
    } else {
        append_bits(out, directive, column, slot);
    }
    return true;
}

/* Java counts a character beyond U+FFFF twice. */
static int java_length(struct str text) {
    size_t length = utf8_length(text);
    for (size_t i = 0; i < text.length; i++) length += (uint8_t)text.data[i] >= 0xF0;
    return (int)MIN(length, MOST_WIDTH);
}

static void append_padded(struct buffer *out, const struct directive *directive, struct str text) {
    if (isupper((unsigned char)directive->conversion)) text = text_in_upper_case(out->arena, text);
    int spaces = directive->width - java_length(text);
    append_repeated(out, ' ', has_flag(directive, '-') ? 0 : spaces);
    buffer_append_str(out, text);
    append_repeated(out, ' ', has_flag(directive, '-') ? spaces : 0);
}

static void format_string(const struct call *call, uint32_t row) {
    if (!arg_valid(call, 0, row)) return;
    struct str format = arg_str(call, 0, row);
    struct buffer out = {.arena = call->arena}, value = {.arena = call->arena};
    size_t next = 1, arg = 0;
    for (const char *at = format.data, *end = str_end(format); at < end;) {
        const char *start = at++;
        struct directive directive = {.conversion = *start};
        bool valid = *start != '%' || read_directive(&at, end, &directive);
        if (valid && (*start != '%' || directive.conversion == '%' || directive.conversion == 'n')) {
            buffer_append_char(&out, *start == '%' && directive.conversion == 'n' ? '\n' : *start);
            continue;
        }
        if (!has_flag(&directive, '<')) arg = directive.index ? directive.index : next++;
        bool present = arg >= 1 && arg < call->expr->arg_count;
        eval_check_stop(call->eval);
        value.length = 0;
        if (!valid || !present || !append_value(&value, &directive, call->args[arg].column, arg_slot(call, arg, row))) {
            call_fail(call, row, "INVALID_FORMAT", "%s takes anything, %d an integer and %f a fraction",
                      "%s cannot format %s",
                      call->expr->near_secret ? "***" : arena_strndup(call->arena, start, (size_t)(at - start)),
                      present ? type_name(call->arena, arg_type(call, arg)) : "a missing argument");
            return;
        }
        append_padded(&out, &directive, buffer_str(&value));
    }
    column_set_str(call->out, row, buffer_str(&out));
}

/* Rounds a half to the even digit, judging by a double's exact value. False for one that is not finite. */
static bool put_rounded(char text[VALUE_TEXT_MAX + 1], const struct call *call, uint32_t row, int decimals,
                        bool *negative) {
    const struct type *type = arg_type(call, 0);
    if (type_is_floating(type)) {
        double value = arg_f64(call, 0, row);
        *negative = signbit(value) && !isnan(value);
        *double_put(text, strtod(arena_printf(call->arena, "%.*f", decimals, value), NULL)) = '\0';
        return isfinite(value);
    }
    struct decimal value =
        type->id == TYPE_DECIMAL ? arg_decimal(call, 0, row) : (struct decimal){arg_i64(call, 0, row), 0};
    *negative = value.unscaled < 0;
    if (decimals < value.scale &&
        decimal_rescale(value, DECIMAL_MAX_PRECISION, decimals, ROUND_HALF_EVEN, &value.unscaled))
        value.scale = decimals;
    *decimal_put(text, value) = '\0';
    return true;
}

static void format_number(const struct call *call, uint32_t row) {
    const struct number_shape *shape = call->expr->prepared;
    int decimals = shape ? shape->most_decimals : (int)MIN(arg_i64(call, 1, row), MOST_DECIMALS);
    if (decimals < 0) return;
    struct number_shape plain = {.least_whole = 1, .least_decimals = decimals, .most_decimals = decimals, .group = 3};
    if (!shape) shape = &plain;
    char text[VALUE_TEXT_MAX + 1];
    bool negative, finite = put_rounded(text, call, row, decimals, &negative);
    struct buffer out = {.arena = call->arena};
    if (negative) buffer_append_char(&out, '-');
    buffer_append_str(&out, shape->prefix);
    if (finite)
        append_in_shape(&out, read_digits(text), shape);
    else
        buffer_append_text(&out, "∞");
    buffer_append_str(&out, shape->suffix);
    column_set_str(call->out, row, *text == 'N' ? STR("NaN") : buffer_str(&out));
}

static bool bind_number_pattern(struct binding *binding) {
    const char *pattern = binding_constant_text(binding, 1, "the pattern");
    if (!pattern) return false;
    if (!*pattern) pattern = "#,##0";
    struct number_shape *shape = ARENA_NEW(binding->arena, struct number_shape);
    const char *start = pattern + strcspn(pattern, "#0,."), *at = start + strspn(start, "#,"), *comma = NULL;
    for (; *at == '0' || *at == ','; at++) shape->least_whole += *at == '0';
    for (const char *whole = start; whole < at; whole++) comma = *whole == ',' ? whole : comma;
    shape->group = comma ? (int)(at - comma - 1) : 0;
    if (*at == '.') {
        shape->least_decimals = (int)strspn(++at, "0");
        shape->most_decimals = shape->least_decimals + (int)strspn(at + shape->least_decimals, "#");
        at += shape->most_decimals;
        /* In Java, "#.##" has a digit before the point, and "#.00" has none. */
        if (!shape->least_whole && !shape->least_decimals)
            *(*start == '.' ? &shape->least_decimals : &shape->least_whole) = 1;
    }
    shape->prefix = str_between(pattern, start);
    shape->suffix = str_of(at);
    binding->expr->prepared = shape;
    bool is_plain = !strpbrk(pattern, "%;'") && !strstr(pattern, "‰") && !strstr(pattern, "¤") && !strpbrk(at, "#0,.");
    return (is_plain && at > start && at[-1] != '.' && shape->most_decimals <= MOST_DECIMALS) ||
           binding_error(binding, "the pattern must be like '#,##0.0#', with only plain text around it,");
}

static const struct function functions[] = {
    {"format_string printf",
     "format STRING, [x ANY...] -> STRING",
     "With Java's `%s`, `%d`, `%f`, `%e`, `%x`, `%o`, `%b` and `%c`, and their flags.",
     {format_string, .nulls = NULL_SEEN}},
    {"format_number", "x NUMBER, decimals INT -> STRING", "With commas between thousands: 1,234.50.", {format_number}},
    {"format_number",
     "x NUMBER, pattern STRING -> STRING",
     "By a pattern such as `'$#,##0.0#'`.",
     {format_number},
     bind_number_pattern},
    {0},
};

const struct function_family format_functions = {"Formatting", functions};
