#include "core/values/value_read.h"

#include "core/data/inferred_column.h"
#include "core/text/ddl.h"
#include "core/text/decimal.h"
#include "core/text/exact_number.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "core/time/interval_text.h"
#include "core/values/time_advice.h"

#define EXCERPT_SIZE 60

const struct value_rules *value_rules_for(const struct value_rules *rules, const char *field) {
    for (size_t i = 0; i < rules->field_count; i++)
        if (name_equal(rules->fields[i].name, field)) return &rules->fields[i];
    return rules->others ? rules->others : rules;
}

static bool read_integer(struct str text, struct column *column, uint32_t row) {
    int64_t value;
    if (!int64_parse(text, &value) || !integer_fits(column->type->id, value)) return false;
    column_set_i64(column, row, value);
    return true;
}

/* Also NaN and the infinities, by name. */
static bool read_floating(struct str text, struct column *column, uint32_t row) {
    bool named = true;
    for (size_t i = 0; i < text.length && named; i++) named = !is_digit(text.data[i]);
    double value;
    if (column->type->id == TYPE_FLOAT) {
        float single;
        if (!(named ? float_parse_cast(text, &single) : float_parse(text, &single))) return false;
        value = single;
    } else if (!(named ? double_parse_cast(text, &value) : double_parse(text, &value))) {
        return false;
    }
    if (!named && type_is_inferred(column->type) && column->type->id == TYPE_DOUBLE &&
        !double_keeps_digits(text, value))
        return false;
    column_set_f64(column, row, value);
    return true;
}

static bool read_decimal(struct str text, struct column *column, uint32_t row) {
    const struct type *type = column->type;
    int128_t unscaled;
    if (decimal_parse(text, type->precision, type->scale, &unscaled) != DECIMAL_OK) return false;
    if (type_is_inferred(type) && !decimal_keeps_digits(text, type->precision, type->scale)) return false;
    column_set_i128(column, row, unscaled);
    return true;
}

static bool read_numeric(struct str text, struct column *column, uint32_t row) {
    if (type_is_integer(column->type)) return read_integer(text, column, row);
    return column->type->id == TYPE_DECIMAL ? read_decimal(text, column, row) : read_floating(text, column, row);
}

bool value_read_number(const struct value_rules *rules, struct str text, struct column *column, uint32_t row) {
    if (type_is_datetime(column->type)) return value_read_time_number(rules, text, column, row);
    /* To JSON it is the integer zero, which has no sign. */
    if (str_equal(text, STR("-0"))) text = STR("0");
    return type_is_numeric(column->type) && read_numeric(text, column, row);
}

static bool read_boolean(struct str text, struct column *column, uint32_t row) {
    static const char *const words[] = {"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!str_is_word(text, words[i])) continue;
        column_set_i64(column, row, (int64_t)(i % 2));
        return true;
    }
    return false;
}

bool value_read_text(const struct value_rules *rules, struct str text, struct column *column, uint32_t row) {
    const struct type *type = column->type;
    if (type->layout == LAYOUT_STR) {
        column_set_str(column, row, text);
        return true;
    }
    text = str_trim_blanks(text);
    if (type_is_datetime(type)) return value_read_time(rules, text, column, row);
    if (type_is_numeric(type)) return read_numeric(text, column, row);
    if (type->id == TYPE_BOOLEAN) return read_boolean(text, column, row);
    int64_t value;
    if (type->id != TYPE_INTERVAL_TIME && type->id != TYPE_INTERVAL_MONTH) return false;
    if (!interval_parse_cast(text, type, &value)) return false;
    column_set_i64(column, row, value);
    return true;
}

const char *value_excerpt(struct arena *arena, struct str text) {
    struct buffer out = {.arena = arena};
    size_t at = 0;
    while (at < text.length && out.length < EXCERPT_SIZE) {
        size_t size = utf8_valid_size(text.data + at, text.data + text.length);
        uint8_t byte = (uint8_t)text.data[at];
        if (size && byte >= 0x20 && byte != 0x7f)
            buffer_append(&out, text.data + at, size);
        else
            buffer_printf(&out, "\\x%02x", byte);
        at += MAX(size, 1);
    }
    if (at < text.length) buffer_append_text(&out, "...");
    return buffer_text(&out);
}

static const char *type_advice(const struct type *type, struct str text) {
    double number;
    int64_t whole;
    if (type->id == TYPE_DECIMAL && text.length && text.length % 4 == 0 && text.data[text.length - 1] == '=')
        return "if that is Debezium's base64 for a decimal, set `envelope: debezium`";
    if (!type_is_numeric(type) || !double_parse(text, &number)) return NULL;
    if (type->id == TYPE_DECIMAL) return "it is too large, so give the column more digits in the schema";
    if (int64_parse(text, &whole)) return "it is too large, so make the column BIGINT in the schema";
    if (number_whole_digits(text) + 1 >= text.length)
        return "it is too large, so make the column DECIMAL(38,0) or STRING in the schema";
    return "for numbers with a point or an exponent, make the column DOUBLE or DECIMAL in the schema";
}

const char *value_misfit_message(struct arena *arena, const struct value_rules *rules, const char *column,
                                 const struct type *type, const char *shown, struct str text, const char *advice) {
    text = str_trim_blanks(text);
    if (type_is_datetime(type))
        advice = time_advice(arena, rules, column, type, text, advice);
    else if (!advice)
        advice = type_advice(type, text);
    return arena_printf(arena, "column '%s' wants %s, but has %s%s%s", column, ddl_type_text(arena, type), shown,
                        advice ? "; " : "", advice ? advice : "");
}
