/* CAST, in ANSI mode. coerce.c says which casts exist. */
#include "engine/expr/function.h"

#include "core/json/exact_cast.h"
#include "core/text/number_text.h"
#include "core/time/interval_text.h"
#include "core/time/time_text.h"
#include "core/values/value_text.h"

#include <math.h>
#include <strings.h>

static void fail_cast(const struct call *call, uint32_t row, const char *name, const char *problem) {
    if (call->expr->lenient) return;
    call_fail(call, row, name, "try_cast gives null instead", "%s %s %s", arg_shown(call, 0, row), problem,
              type_name(call->arena, call->expr->type));
}

static void fail_invalid(const struct call *call, uint32_t row) {
    fail_cast(call, row, "CAST_INVALID_INPUT", "is not a valid");
}

static void fail_range(const struct call *call, uint32_t row) {
    fail_cast(call, row, call->expr->type->id == TYPE_DECIMAL ? "NUMERIC_VALUE_OUT_OF_RANGE" : "CAST_OVERFLOW",
              "does not fit");
}

static void put_integer(const struct call *call, uint32_t row, int128_t value) {
    if (value == (int64_t)value && i64_fits((int64_t)value, call->expr->type->id))
        column_set_i64(call->out, row, (int64_t)value);
    else
        fail_range(call, row);
}

/* Microseconds or months in an interval type's last unit. */
static int64_t unit_size(const struct type *type) {
    static const int64_t sizes[] = {12, 1, US_PER_DAY, US_PER_HOUR, US_PER_MINUTE, US_PER_SECOND};
    return sizes[type->last_unit];
}

static void to_string(const struct call *call, uint32_t row) {
    const struct column *from = call->args[0].column;
    if (type_is_nested(from->type)) {
        struct buffer text = {.arena = call->arena};
        value_text_append(&text, from, arg_slot(call, 0, row), call->expr->zone);
        column_set_str(call->out, row, buffer_str(&text));
        return;
    }
    char text[VALUE_TEXT_MAX];
    size_t length = (size_t)(value_text_put(text, from, arg_slot(call, 0, row), call->expr->zone) - text);
    column_set_str(call->out, row, (struct str){arena_copy(call->arena, text, length), length});
}

static bool boolean_parse(struct str text, int64_t *value) {
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!str_is_word(text, words[i])) continue;
        *value = (int64_t)(i % 2);
        return true;
    }
    return false;
}

static bool parse_i64(const struct expr *cast, struct str text, int64_t *value) {
    switch (cast->type->id) {
    case TYPE_BOOLEAN: return boolean_parse(str_trim_blanks(text), value);
    case TYPE_DATE: return date_parse(text, value);
    case TYPE_TIMESTAMP: return timestamp_parse(text, cast->zone, value);
    case TYPE_TIMESTAMP_NTZ: return timestamp_ntz_parse(text, value);
    case TYPE_INTERVAL_TIME:
    case TYPE_INTERVAL_MONTH: return interval_parse_cast(text, cast->type, value);
    default: return int64_parse(str_trim_blanks(text), value) && i64_fits(*value, cast->type->id);
    }
}

static void from_string(const struct call *call, uint32_t row) {
    const struct type *type = call->expr->type;
    struct str text = arg_str(call, 0, row);
    int64_t whole;
    double wide;
    float narrow;
    int128_t unscaled;
    if (type->id == TYPE_DECIMAL) {
        switch (decimal_parse(str_trim_blanks(text), type->precision, type->scale, &unscaled)) {
        case DECIMAL_OK: column_set_i128(call->out, row, unscaled); break;
        case DECIMAL_MALFORMED: fail_invalid(call, row); break;
        case DECIMAL_OVERFLOW: fail_range(call, row); break;
        }
    } else if (type->id == TYPE_DOUBLE && double_parse_cast(text, &wide)) {
        column_set_f64(call->out, row, wide);
    } else if (type->id == TYPE_FLOAT && float_parse_cast(text, &narrow)) {
        column_set_f64(call->out, row, narrow);
    } else if (type->layout == LAYOUT_I64 && parse_i64(call->expr, text, &whole)) {
        column_set_i64(call->out, row, whole);
    } else {
        fail_invalid(call, row);
    }
}

static void put_decimal(const struct call *call, uint32_t row, struct decimal value) {
    const struct type *type = call->expr->type;
    int128_t result;
    if (decimal_rescale(value, type->precision, type->scale, ROUND_HALF_UP, &result))
        column_set_i128(call->out, row, result);
    else
        fail_range(call, row);
}

static void integer_to_double(const struct call *call) {
    FOR_EACH_ROW (row, call->rows) column_set_f64(call->out, row, (double)arg_i64(call, 0, row));
}

static void from_integer(const struct call *call, uint32_t row) {
    const struct type *type = call->expr->type;
    int64_t value = arg_i64(call, 0, row);
    int128_t us = (int128_t)value * US_PER_SECOND;
    switch (type->id) {
    case TYPE_BOOLEAN: column_set_i64(call->out, row, value != 0); break;
    case TYPE_FLOAT: column_set_f64(call->out, row, (float)value); break;
    case TYPE_DECIMAL: put_decimal(call, row, (struct decimal){value, 0}); break;
    case TYPE_TIMESTAMP: put_integer(call, row, MAX(MIN(us, INT64_MAX), INT64_MIN)); break;
    default: put_integer(call, row, (int128_t)value * (type_is_interval(type) ? unit_size(type) : 1));
    }
}

static void put_floating(const struct call *call, uint32_t row, double value) {
    const struct type *type = call->expr->type;
    int128_t unscaled;
    if (type->id == TYPE_BOOLEAN) {
        column_set_i64(call->out, row, value != 0);
    } else if (type_is_floating(type)) {
        column_set_f64(call->out, row, type->id == TYPE_FLOAT ? (float)value : value);
    } else if (type->id == TYPE_DECIMAL) {
        if (decimal_from_double(value, type->precision, type->scale, &unscaled))
            column_set_i128(call->out, row, unscaled);
        else if (isfinite(value)) /* Spark gives null for the others. */
            fail_range(call, row);
    } else {
        if (type->id == TYPE_TIMESTAMP) value *= US_PER_SECOND;
        if (fabs(value) <= 0x1p63)
            put_integer(call, row, double_to_i64(value));
        else
            fail_range(call, row);
    }
}

static void from_floating(const struct call *call, uint32_t row) { put_floating(call, row, arg_f64(call, 0, row)); }

static void from_decimal(const struct call *call, uint32_t row) {
    const struct type *type = call->expr->type;
    struct decimal value = arg_decimal(call, 0, row);
    int128_t whole = 0;
    bool fits = true;
    switch (type->id) {
    case TYPE_FLOAT: column_set_f64(call->out, row, decimal_to_float(value)); return;
    case TYPE_DOUBLE: column_set_f64(call->out, row, decimal_to_double(value)); return;
    case TYPE_DECIMAL: put_decimal(call, row, value); return;
    case TYPE_BOOLEAN: whole = value.unscaled != 0; break;
    case TYPE_TIMESTAMP: fits = decimal_rescale(value, DECIMAL_MAX_PRECISION, 6, ROUND_DOWN, &whole); break;
    case TYPE_INTERVAL_TIME:
    case TYPE_INTERVAL_MONTH:
        fits = decimal_multiply(value, (struct decimal){unit_size(type), 0}, DECIMAL_MAX_PRECISION, 0, &whole);
        break;
    default: whole = value.unscaled / decimal_powers[value.scale];
    }
    if (fits)
        put_integer(call, row, whole);
    else
        fail_range(call, row);
}

static void from_interval(const struct call *call, uint32_t row) {
    const struct type *from = arg_type(call, 0), *to = call->expr->type;
    int64_t value = arg_i64(call, 0, row);
    if (type_is_interval(to))
        put_integer(call, row, to->last_unit == UNIT_SECOND ? value : value - value % unit_size(to));
    else if (to->id != TYPE_DECIMAL)
        put_integer(call, row, value / unit_size(from));
    else if (from->last_unit == UNIT_SECOND)
        put_decimal(call, row, (struct decimal){value, 6});
    else
        put_decimal(call, row, (struct decimal){value / unit_size(from), 0});
}

static void from_date(const struct call *call, uint32_t row) {
    int64_t us;
    if (time_zone_day_start(call->expr->type->id == TYPE_TIMESTAMP ? call->expr->zone : NULL, arg_i64(call, 0, row),
                            &us))
        column_set_i64(call->out, row, us);
    else
        fail_range(call, row);
}

static void from_timestamp(const struct call *call, uint32_t row) {
    const struct time_zone *zone = call->expr->zone;
    int64_t us = arg_i64(call, 0, row);
    switch (call->expr->type->id) {
    case TYPE_DATE:
        if (arg_type(call, 0)->id == TYPE_TIMESTAMP) us = time_zone_to_local(zone, us);
        column_set_i64(call->out, row, floor_div(us, US_PER_DAY));
        break;
    case TYPE_TIMESTAMP: column_set_i64(call->out, row, time_zone_to_utc(zone, us)); break;
    case TYPE_TIMESTAMP_NTZ: column_set_i64(call->out, row, time_zone_to_local(zone, us)); break;
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
    case TYPE_DECIMAL: put_floating(call, row, (double)us / US_PER_SECOND); break;
    default: put_integer(call, row, floor_div(us, US_PER_SECOND));
    }
}

/* `prepared` holds, for each child of the argument, its cast as an expression over those children. */
static void cast_children(const struct call *call, struct column **children, uint32_t size, const uint32_t *owners) {
    const struct expr *const *casts = call->expr->prepared;
    struct eval inner = eval_nested(call->eval, children, size);
    for (size_t i = 0; i < call->expr->type->field_count; i++)
        call->out->children[i] = *eval_column(casts[i], &inner, inner.batch->selection);
    call_adopt_failures(call, &inner, owners);
}

static struct column **gather_children(const struct call *call, const uint32_t *slots, uint32_t count) {
    struct column **children = ARENA_ARRAY(call->arena, struct column *, call->expr->type->field_count);
    for (size_t i = 0; i < call->expr->type->field_count; i++)
        children[i] = column_gather(call->arena, &arg_children(call, 0)[i], slots, count);
    return children;
}

static void from_collection(const struct call *call) {
    struct elements elements = call_elements(call, 0);
    call_mirror_spans(call, 0);
    cast_children(call, gather_children(call, elements.slots, elements.count), elements.count, elements.owners);
}

static void from_struct(const struct call *call) {
    uint32_t size = call->out->size, *slots = arena_alloc(call->arena, size * sizeof(uint32_t));
    for (uint32_t row = 0; row < size; row++) slots[row] = NO_ROW;
    FOR_EACH_ROW (row, call->rows) {
        slots[row] = arg_slot(call, 0, row);
        call->out->valid[row] = 1;
    }
    cast_children(call, gather_children(call, slots, size), size, selection_all(call->arena, size).rows);
}

static bool keeps_values(const struct type *from, const struct type *to) {
    if (from->layout == LAYOUT_STR) return to->layout == LAYOUT_STR;
    if (from->id == TYPE_FLOAT) return to->id == TYPE_DOUBLE;
    if (from->id == TYPE_DECIMAL)
        return to->id == TYPE_DECIMAL && to->scale == from->scale && to->precision >= from->precision;
    return type_is_integer(to) && from->id < to->id;
}

static const struct kernel *choose_kernel(const struct type *from, const struct type *to) {
    static const struct kernel same = {.lazy = eval_relabelled}, text = {to_string},
                               widen = {.loop = integer_to_double};
    static const struct kernel by_source[] = {
        [TYPE_BIGINT] = {from_integer}, /* Also for BOOLEAN and the narrower integers. */
        [TYPE_FLOAT] = {from_floating},
        [TYPE_DOUBLE] = {from_floating},
        [TYPE_DECIMAL] = {from_decimal},
        [TYPE_STRING] = {from_string},
        [TYPE_DATE] = {from_date},
        [TYPE_TIMESTAMP] = {from_timestamp},
        [TYPE_TIMESTAMP_NTZ] = {from_timestamp},
        [TYPE_INTERVAL_TIME] = {from_interval},
        [TYPE_INTERVAL_MONTH] = {from_interval},
        [TYPE_ARRAY] = {.loop = from_collection},
        [TYPE_MAP] = {.loop = from_collection},
        [TYPE_STRUCT] = {.loop = from_struct},
    };
    if (keeps_values(from, to)) return &same;
    if (to->id == TYPE_STRING) return &text;
    return to->id == TYPE_DOUBLE && from->id <= TYPE_BIGINT ? &widen : &by_source[MAX(from->id, TYPE_BIGINT)];
}

/* Unlike type_equal, it heeds the letter case of field names, which output shows. */
static bool is_identical(const struct type *a, const struct type *b) {
    if (!type_equal(a, b)) return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (strcmp(a->fields[i].name, b->fields[i].name) != 0 || !is_identical(a->fields[i].type, b->fields[i].type))
            return false;
    return true;
}

/* A VOID is null, but working it out may fail the row, as raise_error does. */
static struct column *from_void(const struct expr *expr, struct eval *eval, struct selection rows) {
    (void)eval_operand(expr->args[0], eval, rows);
    return column_new(eval->arena, expr->type, eval->batch->size);
}

const struct expr *bind_cast(struct binder *binder, const struct ast *ast, const struct expr *value,
                             const struct type *type, bool lenient) {
    static const struct kernel null = {.lazy = from_void};
    if (!value || is_identical(value->type, type)) return value;
    struct arena *arena = binder->arena;
    const struct type *from = value->type;
    struct expr *cast = bind_new_call(binder, ast, "cast", &value, 1);
    if (!type_can_cast(from, type)) {
        error_at(binder->err, cast->pos, "cannot cast %s to %s%s", type_name(arena, from), type_name(arena, type),
                 from->id == TYPE_DATE && type_is_numeric(type)    ? "; unix_date gives its days since 1970"
                 : from->id == TYPE_STRING && type_is_nested(type) ? "; from_json reads JSON text"
                                                                   : "");
        return NULL;
    }
    cast->type = type;
    cast->lenient = lenient;
    cast->kernel = from->id == TYPE_VOID ? &null : choose_kernel(from, type);
    if (type_is_nested(type) && from->id != TYPE_VOID) {
        const struct expr **casts = ARENA_ARRAY(arena, const struct expr *, type->field_count);
        for (size_t i = 0; i < type->field_count; i++) {
            bool is_key = type->id == TYPE_MAP && i == 0; /* It cannot become null. */
            struct expr part = *expr_of_field(arena, from, i);
            part.near_secret |= cast->near_secret;
            casts[i] =
                bind_cast(binder, ast, arena_copy(arena, &part, sizeof part), type->fields[i].type, lenient && !is_key);
        }
        cast->prepared = casts;
    }
    return bind_finish(binder, cast);
}

static void to_same_number(const struct call *call, uint32_t row) {
    if (value_convert_exactly(call->arena, (struct exactness){0}, call->out, call->args[0].column, row)) return;
    eval_fail(call->eval, row,
              "%s would change as a %s, which the other column makes it; give both columns one type that holds their "
              "values, in schema_hints",
              arg_shown(call, 0, row), type_name(call->arena, call->expr->type));
}

const struct expr *cast_without_rounding(struct arena *arena, const struct expr *value, const struct expr *cast) {
    static const struct kernel exact = {to_same_number};
    if (!cast || cast == value || cast->kind != EXPR_CALL || !type_is_numeric(value->type) ||
        !type_is_numeric(cast->type) || type_holds_all(cast->type, value->type))
        return cast;
    struct expr *checked = arena_copy(arena, cast, sizeof *cast);
    checked->kernel = &exact;
    return checked;
}
