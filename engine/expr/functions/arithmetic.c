/* The operators on numbers. Overflow and division by zero fail the row. */
#include "engine/expr/functions/arithmetic.h"

#include <math.h>

static const char *const overflow_advice[] = {
    [ADD] = "cast to a wider type, or use try_add for null",
    [SUBTRACT] = "cast to a wider type, or use try_subtract for null",
    [MULTIPLY] = "cast to a wider type, or use try_multiply for null",
    [DIVIDE] = "try_divide gives null instead",
    [POSITIVE_REMAINDER] = NULL,
};

void fail_division_by_zero(const struct call *call, uint32_t row) {
    if (call_variant(call) >= REMAINDER)
        call_fail(call, row, "REMAINDER_BY_ZERO", "try_mod gives null instead", "division by zero");
    else
        call_fail(call, row, "DIVIDE_BY_ZERO", "try_divide gives null instead", "division by zero");
}

/* Inlined with a constant operation, which leaves a plain loop for each. */
static ALWAYS_INLINE void integer_loop(const struct call *call, enum operation operation) {
    const int64_t *a = call->args[0].column->i64, *b = call->args[1].column->i64;
    uint32_t a_mask = call->args[0].mask, b_mask = call->args[1].mask;
    enum type_id id = call->expr->type->id;
    struct column out = *call->out;
    struct selection rows = call->rows;
    FOR_EACH_ROW (row, rows) {
        int64_t x = a[row & a_mask], y = b[row & b_mask], result;
        bool overflow = operation == ADD        ? __builtin_add_overflow(x, y, &result)
                        : operation == SUBTRACT ? __builtin_sub_overflow(x, y, &result)
                                                : __builtin_mul_overflow(x, y, &result);
        if (LIKELY(!overflow && i64_fits(result, id)))
            column_set_i64(&out, row, result);
        else
            call_overflow(call, row, overflow_advice[operation]);
    }
}

static void divide_integers(const struct call *call) {
    enum operation operation = call_variant(call);
    FOR_EACH_ROW (row, call->rows) {
        int64_t x = arg_i64(call, 0, row), y = arg_i64(call, 1, row);
        if (y == 0) {
            fail_division_by_zero(call, row);
        } else if (operation != DIVIDE_WHOLE) {
            int64_t rest = y == -1 ? 0 : x % y;
            if (operation == POSITIVE_REMAINDER && rest < 0 && y > 0) rest += y;
            column_set_i64(call->out, row, rest);
        } else if (x == INT64_MIN && y == -1) {
            call_overflow(call, row, NULL);
        } else {
            column_set_i64(call->out, row, x / y);
        }
    }
}

static void on_integers(const struct call *call) {
    switch (call_variant(call)) {
    case ADD: integer_loop(call, ADD); break;
    case SUBTRACT: integer_loop(call, SUBTRACT); break;
    case MULTIPLY: integer_loop(call, MULTIPLY); break;
    default: divide_integers(call);
    }
}

static inline double floating_result(enum operation operation, double x, double y, bool single) {
    switch (operation) {
    case ADD: return x + y;
    case SUBTRACT: return x - y;
    case MULTIPLY: return x * y;
    case DIVIDE: return x / y;
    default: break;
    }
    double rest = fmod(x, y);
    if (operation == REMAINDER || !(rest < 0)) return rest;
    return fmod(single ? (float)(rest + y) : rest + y, y);
}

static ALWAYS_INLINE void floating_loop(const struct call *call, enum operation operation) {
    const double *a = call->args[0].column->f64, *b = call->args[1].column->f64;
    uint32_t a_mask = call->args[0].mask, b_mask = call->args[1].mask;
    bool single = call->expr->type->id == TYPE_FLOAT;
    struct column out = *call->out;
    struct selection rows = call->rows;
    FOR_EACH_ROW (row, rows) {
        double y = b[row & b_mask], result = floating_result(operation, a[row & a_mask], y, single);
        if (operation >= DIVIDE && UNLIKELY(y == 0))
            fail_division_by_zero(call, row);
        else
            column_set_f64(&out, row, single ? (float)result : result);
    }
}

static void on_floats(const struct call *call) {
    switch (call_variant(call)) {
    case ADD: floating_loop(call, ADD); break;
    case SUBTRACT: floating_loop(call, SUBTRACT); break;
    case MULTIPLY: floating_loop(call, MULTIPLY); break;
    case DIVIDE: floating_loop(call, DIVIDE); break;
    default: floating_loop(call, call_variant(call));
    }
}

static bool decimal_result(enum operation operation, struct decimal a, struct decimal b, const struct type *type,
                           int128_t *result) {
    int precision = type->precision, scale = type->scale;
    switch (operation) {
    case ADD: return decimal_add(a, b, precision, scale, result);
    case SUBTRACT: return decimal_subtract(a, b, precision, scale, result);
    case MULTIPLY: return decimal_multiply(a, b, precision, scale, result);
    case DIVIDE: return decimal_divide(a, b, precision, scale, result);
    case DIVIDE_WHOLE: return decimal_divide_integral(a, b, result); /* Spark keeps its lowest 64 bits. */
    default: break;
    }
    if (!decimal_remainder(a, b, precision, scale, result)) return false;
    if (operation == REMAINDER || *result >= 0 || b.unscaled < 0) return true;
    return decimal_add((struct decimal){*result, scale}, b, precision, scale, result);
}

static void on_decimals(const struct call *call) {
    enum operation operation = call_variant(call);
    FOR_EACH_ROW (row, call->rows) {
        struct decimal b = arg_decimal(call, 1, row);
        int128_t result;
        if (operation >= DIVIDE && b.unscaled == 0)
            fail_division_by_zero(call, row);
        else if (!decimal_result(operation, arg_decimal(call, 0, row), b, call->expr->type, &result))
            call_overflow(call, row, overflow_advice[operation]);
        else if (operation == DIVIDE_WHOLE)
            column_set_i64(call->out, row, (int64_t)result);
        else
            column_set_i128(call->out, row, result);
    }
}

/* Beyond 38 digits Spark gives up decimals, down to six of them, to keep the whole part. */
static const struct type *decimal_type(struct arena *arena, enum operation operation, const struct type *a,
                                       const struct type *b) {
    int a_whole = a->precision - a->scale, b_whole = b->precision - b->scale;
    int scale = MAX(a->scale, b->scale), whole = MIN(a_whole, b_whole);
    if (operation == DIVIDE_WHOLE) return type_of(TYPE_BIGINT);
    if (operation == ADD || operation == SUBTRACT) {
        whole = MAX(a_whole, b_whole) + 1;
    } else if (operation == MULTIPLY) {
        scale = a->scale + b->scale;
        whole = a_whole + b_whole + 1;
    } else if (operation == DIVIDE) {
        scale = MAX(6, a->scale + b->precision + 1);
        whole = a_whole + b->scale;
    }
    if (whole + scale <= DECIMAL_MAX_PRECISION) return type_decimal(arena, whole + scale, scale);
    return type_decimal(arena, DECIMAL_MAX_PRECISION, MAX(DECIMAL_MAX_PRECISION - whole, MIN(scale, 6)));
}

bool arithmetic_mismatch(const struct binding *binding) {
    const struct type *a = binding_type(binding, 0), *b = binding_type(binding, 1);
    bool texts = a->id == TYPE_STRING && b->id == TYPE_STRING;
    return binding_error(binding, "%s cannot take %s and %s%s", binding->expr->name, type_name(binding->arena, a),
                         type_name(binding->arena, b), texts ? "; cast them to numbers, or join texts with ||" : "");
}

static bool is_temporal(const struct type *type) { return type_is_datetime(type) || type_is_interval(type); }

/* Intervals of one kind add, subtract and divide as the integers that they are. */
static bool is_time_arithmetic(enum operation operation, const struct type *a, const struct type *b) {
    bool alike =
        (type_is_interval(a) && (a->id == b->id || b->id == TYPE_VOID)) || (a->id == TYPE_VOID && type_is_interval(b));
    if (alike && (operation == ADD || operation == SUBTRACT || operation == DIVIDE_WHOLE)) return false;
    return is_temporal(a) || is_temporal(b);
}

static bool bind_arithmetic(struct binding *binding) {
    struct arena *arena = binding->arena;
    struct expr *expr = binding->expr;
    enum operation operation = expr->kernel->variant;
    const struct type *a = operand_type(arena, expr->args[0], expr->args[1]),
                      *b = operand_type(arena, expr->args[1], expr->args[0]);
    if (is_time_arithmetic(operation, a, b)) return bind_time_arithmetic(binding, operation);
    const struct type *common = type_common(arena, a, b);
    if (common && common->id == TYPE_VOID) common = type_of(operation == DIVIDE_WHOLE ? TYPE_BIGINT : TYPE_DOUBLE);
    if (!common || !(type_is_numeric(common) || type_is_interval(common)) ||
        (operation == DIVIDE_WHOLE && type_is_floating(common)))
        return arithmetic_mismatch(binding);
    for (size_t i = 0; i < 2; i++) /* Beside an integer, text must be one too, even under a division. */
        if (binding_type(binding, i)->id == TYPE_STRING && !binding_cast(binding, i, common)) return false;
    if (common->id == TYPE_DECIMAL) {
        a = a->id == TYPE_VOID ? b : type_as_decimal(arena, a);
        b = b->id == TYPE_VOID ? a : type_as_decimal(arena, b);
        expr->type = decimal_type(arena, operation, a, b);
    } else {
        a = b = operation == DIVIDE ? type_of(TYPE_DOUBLE) : common;
        expr->type = operation == DIVIDE_WHOLE ? type_of(TYPE_BIGINT) : a;
    }
    struct kernel kernel = {.loop = a->id == TYPE_DECIMAL ? on_decimals
                                    : type_is_floating(a) ? on_floats
                                                          : on_integers,
                            .nulls = operation >= DIVIDE ? NULL_STOPS_BACKWARD : NULL_STOPS,
                            .variant = operation};
    expr->kernel = arena_copy(arena, &kernel, sizeof kernel);
    return binding_cast(binding, 0, a) && binding_cast(binding, 1, b);
}

enum { NEGATE, ABSOLUTE };

/* Spark negates with 34 significant digits. */
static int128_t negated_decimal(int128_t value) {
    int excess = decimal_fits(value, 34) ? 0 : decimal_digits(value) - 34;
    if (excess && decimal_rescale((struct decimal){value, excess}, DECIMAL_MAX_PRECISION, 0, ROUND_HALF_EVEN, &value))
        value *= decimal_powers[excess];
    return -value;
}

static void change_sign(const struct call *call, uint32_t row) {
    bool always = call_variant(call) == NEGATE;
    if (type_is_floating(call->expr->type)) {
        double value = arg_f64(call, 0, row);
        column_set_f64(call->out, row, always ? -value : fabs(value));
    } else if (call->expr->type->id == TYPE_DECIMAL) {
        int128_t value = arg_decimal(call, 0, row).unscaled;
        if (always || value < 0) value = negated_decimal(value);
        if (decimal_fits(value, call->expr->type->precision))
            column_set_i128(call->out, row, value);
        else
            call_overflow(call, row, "subtract it from 0 instead");
    } else {
        int64_t value = arg_i64(call, 0, row);
        if (value == INT64_MIN || !i64_fits(-value, call->expr->type->id))
            call_overflow(call, row, "cast to a wider type");
        else
            column_set_i64(call->out, row, always || value < 0 ? -value : value);
    }
}

static void combine_bits(const struct call *call) {
    int symbol = call_variant(call);
    FOR_EACH_ROW (row, call->rows) {
        int64_t a = arg_i64(call, 0, row), b = symbol == '~' ? -1 : arg_i64(call, 1, row);
        column_set_i64(call->out, row, symbol == '&' ? a & b : symbol == '|' ? a | b : a ^ b);
    }
}

static bool bind_bits(struct binding *binding) {
    for (size_t i = 0; i < 2; i++) /* A bare NULL has been made an INT, and must not widen the other. */
        if (binding->ast->args[i]->kind == AST_LITERAL && expr_is_null(binding->expr->args[i]))
            binding->expr->args[i] = literal_null(binding->arena, binding_type(binding, !i));
    binding->expr->type = binding_unify(binding, 0, 1);
    return binding->expr->type != NULL;
}

enum { SHIFT_LEFT, SHIFT_RIGHT, SHIFT_RIGHT_UNSIGNED };

static void shift(const struct call *call, uint32_t row) {
    bool narrow = call->expr->type->id == TYPE_INT;
    int64_t value = arg_i64(call, 0, row), count = arg_i64(call, 1, row) & (narrow ? 31 : 63);
    uint64_t bits = narrow ? (uint32_t)value : (uint64_t)value;
    if (call_variant(call) == SHIFT_RIGHT)
        value >>= count;
    else
        value = (int64_t)(call_variant(call) == SHIFT_LEFT ? bits << count : bits >> count);
    column_set_i64(call->out, row, narrow ? (int32_t)value : value);
}

static bool bind_shift(struct binding *binding) {
    binding->expr->type = type_of(binding_type(binding, 0)->id == TYPE_BIGINT ? TYPE_BIGINT : TYPE_INT);
    return binding_cast(binding, 0, binding->expr->type);
}

static void bit_count(const struct call *call, uint32_t row) {
    column_set_i64(call->out, row, __builtin_popcountll((uint64_t)arg_i64(call, 0, row)));
}

static void bit_get(const struct call *call, uint32_t row) {
    int64_t position = arg_i64(call, 1, row);
    int bits = 8 << (arg_type(call, 0)->id - TYPE_TINYINT);
    if (position >= 0 && position < bits)
        column_set_i64(call->out, row, arg_i64(call, 0, row) >> position & 1);
    else
        call_fail(call, row, "INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE", NULL, "bit %s is not from 0 to %d",
                  arg_shown(call, 1, row), bits - 1);
}

static const struct function functions[] = {
    {"+",
     "a ANY, b ANY -> a number or a time",
     "`a + b`: numbers, intervals, a time and an interval, or a date and days.",
     {.variant = ADD},
     bind_arithmetic},
    {"-",
     "a ANY, b ANY -> a number or a time",
     "`a - b`. Two dates or timestamps give an interval.",
     {.variant = SUBTRACT},
     bind_arithmetic},
    {"*", "a ANY, b ANY -> a number or an interval", "`a * b`.", {.variant = MULTIPLY}, bind_arithmetic},
    {"/",
     "a ANY, b ANY -> a number or an interval",
     "`a / b`. Integers give a DOUBLE.",
     {.variant = DIVIDE},
     bind_arithmetic},
    {"div",
     "a ANY, b ANY -> BIGINT",
     "`a div b`: the quotient, cut toward zero.",
     {.variant = DIVIDE_WHOLE},
     bind_arithmetic},
    {"% mod",
     "a ANY, b ANY -> a number",
     "`a % b`: the remainder, with the sign of a.",
     {.variant = REMAINDER},
     bind_arithmetic},
    {"pmod",
     "a ANY, b ANY -> a number",
     "The remainder, never negative when b is positive.",
     {.variant = POSITIVE_REMAINDER},
     bind_arithmetic},
    {"try_add", "a ANY, b ANY -> as a + b", "Null on overflow.", {.variant = ADD}, bind_arithmetic, true},
    {"try_subtract", "a ANY, b ANY -> as a - b", "Null on overflow.", {.variant = SUBTRACT}, bind_arithmetic, true},
    {"try_multiply", "a ANY, b ANY -> as a * b", "Null on overflow.", {.variant = MULTIPLY}, bind_arithmetic, true},
    {"try_divide", "a ANY, b ANY -> as a / b", "Null when b is 0.", {.variant = DIVIDE}, bind_arithmetic, true},
    {"try_mod", "a ANY, b ANY -> as a % b", "Null when b is 0.", {.variant = REMAINDER}, bind_arithmetic, true},
    {"negative", "x NUMBER -> as x", "`-x`.", {change_sign, .variant = NEGATE}},
    {"negative", "x INTERVAL -> as x", "`-x`.", {change_sign, .variant = NEGATE}},
    {"positive", "x NUMBER -> as x", "`+x`.", .means = "x"},
    {"positive", "x INTERVAL -> as x", "`+x`.", .means = "x"},
    {"abs", "x NUMBER -> as x", "x without its sign.", {change_sign, .variant = ABSOLUTE}},
    {"abs", "x INTERVAL -> as x", "x without its sign.", {change_sign, .variant = ABSOLUTE}},
    {"&",
     "a INTEGRAL, b INTEGRAL -> the wider",
     "`a & b`: the bits in both.",
     {.loop = combine_bits, .variant = '&'},
     bind_bits},
    {"|",
     "a INTEGRAL, b INTEGRAL -> the wider",
     "`a | b`: the bits in either.",
     {.loop = combine_bits, .variant = '|'},
     bind_bits},
    {"^",
     "a INTEGRAL, b INTEGRAL -> the wider",
     "`a ^ b`: the bits in just one.",
     {.loop = combine_bits, .variant = '^'},
     bind_bits},
    {"~", "x INTEGRAL -> as x", "`~x`: every bit flipped.", {.loop = combine_bits, .variant = '~'}},
    {"shiftleft",
     "x INTEGRAL, bits INT -> an INT or a BIGINT",
     "`x << bits`.",
     {shift, .variant = SHIFT_LEFT},
     bind_shift},
    {"shiftright",
     "x INTEGRAL, bits INT -> an INT or a BIGINT",
     "`x >> bits`, keeping the sign.",
     {shift, .variant = SHIFT_RIGHT},
     bind_shift},
    {"shiftrightunsigned",
     "x INTEGRAL, bits INT -> an INT or a BIGINT",
     "`x >>> bits`, filling with zeros.",
     {shift, .variant = SHIFT_RIGHT_UNSIGNED},
     bind_shift},
    {"bit_count", "x BIGINT -> INT", "How many bits are set.", {bit_count}},
    {"bit_get getbit", "x INTEGRAL, position INT -> TINYINT", "One bit; the lowest is at 0.", {bit_get}},
    {0},
};

const struct function_family arithmetic_functions = {"Arithmetic", functions};
