/* Literals: numbers, strings, bytes, dates and intervals. */
#include "engine/expr/parser.h"

#include "core/base/buffer.h"
#include "core/text/decimal.h"
#include "core/text/hex.h"
#include "core/text/number_text.h"
#include "core/time/interval_text.h"
#include "engine/expr/kernel.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

static const struct ast *literal_node(struct parser *parser, const struct token *first, const struct column *value) {
    return parser_node(parser, first, (struct ast){.kind = AST_LITERAL, .value = value});
}

static const struct ast *i64_node(struct parser *parser, const struct token *first, const struct type *type,
                                  int64_t value) {
    struct column *column = column_new(parser->arena, type, 1);
    column_set_i64(column, 0, value);
    return literal_node(parser, first, column);
}

static const struct ast *str_node(struct parser *parser, const struct token *first, enum type_id id, struct str text) {
    struct column *column = column_new(parser->arena, type_of(id), 1);
    column_set_str(column, 0, text);
    return literal_node(parser, first, column);
}

const struct ast *parser_string(struct parser *parser, const struct token *first, struct str text) {
    return str_node(parser, first, TYPE_STRING, text);
}

static const struct ast *out_of_range(struct parser *parser, const struct token *first, struct str number,
                                      const char *type) {
    return parser_fail(parser, first, "%.*s does not fit %s", STR_ARGS(number), type);
}

/* The type has just the digits that were written: 0.10 is DECIMAL(2,2). */
static const struct ast *decimal_node(struct parser *parser, const struct token *first, struct str number) {
    const char *point = memchr(number.data, '.', number.length);
    const char *exponent = strpbrk(number.data, "eE");
    long scale = point ? (long)strspn(point + 1, "0123456789") : 0;
    if (exponent) {
        long power = strtol(exponent + 1, NULL, 10);
        scale = power >= scale ? 0 : scale - MAX(power, -1000);
    }
    int128_t unscaled;
    if (scale > DECIMAL_MAX_PRECISION ||
        decimal_parse(number, DECIMAL_MAX_PRECISION, (int)scale, &unscaled) != DECIMAL_OK)
        return out_of_range(parser, first, number, "the 38 digits of a DECIMAL; end it with D for a DOUBLE");
    int precision = MAX(decimal_digits(unscaled), (int)scale);
    struct column *column = column_new(parser->arena, type_decimal(parser->arena, precision, (int)scale), 1);
    column_set_i128(column, 0, unscaled);
    return literal_node(parser, first, column);
}

static const struct ast *floating_node(struct parser *parser, const struct token *first, struct str number,
                                       bool single) {
    double value = 0;
    float narrow = 0;
    if (!(single ? float_parse(number, &narrow) : double_parse(number, &value)) || isinf(value) || isinf(narrow))
        return out_of_range(parser, first, number, single ? "FLOAT" : "DOUBLE");
    struct column *column = column_new(parser->arena, type_of(single ? TYPE_FLOAT : TYPE_DOUBLE), 1);
    column_set_f64(column, 0, single ? narrow : value);
    return literal_node(parser, first, column);
}

static const struct ast *parse_number(struct parser *parser) {
    const struct token *first = parser->token;
    const char *sign = parser_accept(parser, "-") ? "-" : "";
    const char *text = arena_printf(parser->arena, "%s%s", sign, parser->token++->text.data);
    struct str number = str_of(text);
    while (isalpha((unsigned char)text[number.length - 1])) number.length--;
    int suffix = toupper((unsigned char)text[number.length]);
    if (suffix == 'B') return decimal_node(parser, first, number);
    if (suffix == 'D' || suffix == 'F' || strpbrk(text, "eE"))
        return floating_node(parser, first, number, suffix == 'F');
    int64_t value = 0;
    bool whole = int64_parse(number, &value);
    if (!suffix && !whole) return decimal_node(parser, first, number);
    enum type_id id = suffix == 'Y' ? TYPE_TINYINT : suffix == 'S' ? TYPE_SMALLINT : TYPE_BIGINT;
    if (!suffix && value == (int32_t)value) id = TYPE_INT;
    if (whole && i64_fits(value, id)) return i64_node(parser, first, type_of(id), value);
    return out_of_range(parser, first, number, suffix == 'Y' ? "TINYINT" : suffix == 'S' ? "SMALLINT" : "BIGINT");
}

static const struct ast *parse_strings(struct parser *parser) {
    const struct token *first = parser->token;
    struct buffer text = {.arena = parser->arena};
    for (; parser->token->kind == TOKEN_STRING; parser->token++)
        buffer_append(&text, parser->token->text.data, parser->token->text.length);
    return parser_string(parser, first, (struct str){buffer_text(&text), text.length});
}

static const struct ast *parse_bytes(struct parser *parser) {
    const struct token *first = parser->token++;
    struct str bytes = hex_decode(parser->arena, parser->token++->text);
    if (bytes.data) return str_node(parser, first, TYPE_BINARY, bytes);
    return parser_fail(parser, first, "X'...' takes hexadecimal digits only");
}

static const char *const interval_units[] = {"year",   "month", "day",         "hour",       "minute",
                                             "second", "week",  "millisecond", "microsecond"};

/* The index in interval_units, which starts as enum interval_unit does, or -1. */
static int find_unit(const struct token *token) {
    for (int i = 0; token->kind == TOKEN_WORD && i < (int)COUNT_OF(interval_units); i++) {
        size_t length = strlen(interval_units[i]);
        if (strncasecmp(token->text.data, interval_units[i], length) != 0) continue;
        if (token->text.length == length || strcasecmp(token->text.data + length, "s") == 0) return i;
    }
    return -1;
}

/* The unit of "[+-] amount unit" at `token`, or NULL. */
static const struct token *unit_after_amount(const struct token *token) {
    token += token_is_any(token, WORDS("+", "-"));
    return (token->kind == TOKEN_NUMBER || token->kind == TOKEN_STRING) && find_unit(token + 1) >= 0 ? token + 1 : NULL;
}

/* '1 02:03' DAY TO MINUTE */
static const struct ast *parse_unit_range(struct parser *parser, const struct token *first, const struct token *unit) {
    bool negative = token_is(parser->token, "-");
    int from = find_unit(unit), to = find_unit(unit + 2);
    parser->token = unit + 2;
    if (to <= from || to > UNIT_SECOND || (from <= UNIT_MONTH) != (to <= UNIT_MONTH))
        return parser_unexpected(parser, "a range such as YEAR TO MONTH, DAY TO SECOND or HOUR TO MINUTE");
    parser->token++;
    int64_t value;
    if (!interval_parse_ansi(unit[-1].text, from, to, &value) || (negative && value == INT64_MIN))
        return parser_fail(parser, unit - 1,
                           "'%s' is not an interval from %s to %s; the full forms are '1-2' and '1 02:03:04.5'",
                           unit[-1].text.data, interval_units[from], interval_units[to]);
    return i64_node(parser, first, type_interval(parser->arena, from, to), negative ? -value : value);
}

static const struct ast *parse_interval(struct parser *parser) {
    const struct token *first = parser->token++;
    const struct token *unit = unit_after_amount(parser->token);
    if (unit && token_is(unit + 1, "TO")) return parse_unit_range(parser, first, unit);
    if (!unit && parser->token->kind != TOKEN_STRING) {
        parser->token++;
        return parser_unexpected(parser, "a unit such as DAYS, HOURS, MINUTES or SECONDS");
    }
    struct buffer text = {.arena = parser->arena};
    if (!unit) buffer_append_text(&text, parser->token++->text.data);
    for (; unit; unit = unit_after_amount(parser->token)) {
        struct str amount = str_trim_blanks(unit[-1].text);
        bool negative = token_is(parser->token, "-");
        if (amount.length && (*amount.data == '-' || *amount.data == '+')) {
            negative ^= *amount.data++ == '-';
            amount.length--;
        }
        buffer_printf(&text, "%s%s%.*s %s", text.length ? " " : "", negative ? "-" : "", STR_ARGS(amount),
                      interval_units[find_unit(unit)]);
        parser->token = unit + 1;
    }
    struct interval interval;
    if (!interval_parse(buffer_str(&text), parser_pos(parser, first + 1), &interval, parser->err)) return NULL;
    int64_t value = interval.months;
    if (interval.first_unit <= UNIT_MONTH && interval.last_unit > UNIT_MONTH)
        return parser_fail(parser, first + 1,
                           "an interval cannot mix years or months with shorter units; add two intervals in turn");
    if (interval.first_unit > UNIT_MONTH && (__builtin_mul_overflow(interval.days, US_PER_DAY, &value) ||
                                             __builtin_add_overflow(value, interval.us, &value)))
        return out_of_range(parser, first, buffer_str(&text), "an interval");
    return i64_node(parser, first, type_interval(parser->arena, interval.first_unit, interval.last_unit), value);
}

/* Its value depends on the pipeline's time zone, so the binder works it out. */
static const struct ast *parse_time(struct parser *parser) {
    const struct token *first = parser->token++;
    enum type_id id = token_is(first, "DATE")            ? TYPE_DATE
                      : token_is(first, "TIMESTAMP_NTZ") ? TYPE_TIMESTAMP_NTZ
                                                         : TYPE_TIMESTAMP;
    const struct ast *text = parse_strings(parser);
    return parser_node(parser, first,
                       (struct ast){.kind = AST_CAST, .name = "literal", .type = type_of(id), AST_ARGS(text)});
}

bool parser_at_literal(const struct parser *parser) {
    const struct token *token = parser->token;
    if (token->kind == TOKEN_NUMBER || token->kind == TOKEN_STRING) return true;
    if (token_is(token, "-")) return token[1].kind == TOKEN_NUMBER;
    if (token_is_any(token, WORDS("DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ", "X")))
        return token[1].kind == TOKEN_STRING;
    if (token_is(token, "INTERVAL"))
        return token[1].kind == TOKEN_STRING || token[1].kind == TOKEN_NUMBER || unit_after_amount(token + 1);
    return token_is_any(token, WORDS("NULL", "TRUE", "FALSE"));
}

const struct ast *parse_literal(struct parser *parser) {
    const struct token *first = parser->token;
    if (first->kind == TOKEN_STRING) return parse_strings(parser);
    if (first->kind != TOKEN_WORD) return parse_number(parser);
    if (parser_accept(parser, "NULL"))
        return literal_node(parser, first, column_new(parser->arena, type_of(TYPE_VOID), 1));
    if (parser_accept(parser, "TRUE") || parser_accept(parser, "FALSE"))
        return i64_node(parser, first, type_of(TYPE_BOOLEAN), token_is(first, "TRUE"));
    if (token_is(first, "X")) return parse_bytes(parser);
    return token_is(first, "INTERVAL") ? parse_interval(parser) : parse_time(parser);
}
