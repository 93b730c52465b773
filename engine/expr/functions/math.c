/* Rounding, the functions of real numbers, and random values. */
#include "engine/expr/function.h"
#include "engine/expr/uuid.h"

#include <math.h>
#include <sqlite3.h>

/* Beyond this many digits either way, rounding changes nothing more. */
#define MOST_DIGITS 400

static bool round_exact(struct decimal value, int digits, enum rounding rounding, int128_t *result) {
    if (digits >= 0) return decimal_rescale(value, DECIMAL_MAX_PRECISION, MIN(digits, value.scale), rounding, result);
    if (!decimal_rescale(value, DECIMAL_MAX_PRECISION, digits, rounding, result)) return false;
    return *result == 0 ||
           (-digits <= DECIMAL_MAX_PRECISION && !__builtin_mul_overflow(*result, decimal_powers[-digits], result));
}

static void round_to_digits(const struct call *call, uint32_t row) {
    const struct type *type = call->expr->type;
    int digits = (int)MAX(MIN(arg_i64(call, 1, row), MOST_DIGITS), -MOST_DIGITS);
    if (type_is_floating(type)) {
        double result = double_round(arg_f64(call, 0, row), digits, call_variant(call));
        column_set_f64(call->out, row, type->id == TYPE_FLOAT ? (float)result : result);
        return;
    }
    bool whole = type_is_integer(type);
    int128_t result;
    bool fits = round_exact(whole ? (struct decimal){arg_i64(call, 0, row), 0} : arg_decimal(call, 0, row), digits,
                            call_variant(call), &result);
    if (fits && whole && result == (int64_t)result && i64_fits((int64_t)result, type->id))
        column_set_i64(call->out, row, (int64_t)result);
    else if (fits && !whole && decimal_fits(result, type->precision))
        column_set_i128(call->out, row, result);
    else
        call_overflow(call, row, "cast to a wider type");
}

static bool bind_round(struct binding *binding) {
    const struct expr *digits = binding->expr->args[1];
    const struct type *type = binding_type(binding, 0);
    if (digits->kind != EXPR_LITERAL) return binding_error(binding, "the number of digits must be a constant");
    if (type->id != TYPE_DECIMAL) return true;
    int64_t wanted = digits->value->i64[0];
    int64_t whole = MAX(type->precision - type->scale + 1, 1 - wanted), scale = MAX(MIN(type->scale, wanted), 0);
    binding->expr->type = type_decimal(binding->arena, (int)MIN(whole + scale, DECIMAL_MAX_PRECISION), (int)scale);
    return true;
}

static bool bind_round_as_decimal(struct binding *binding) {
    const struct type *given = binding_type(binding, 0);
    bool text = given->id == TYPE_STRING || given->id == TYPE_VOID;
    if (!text && !type_is_numeric(given))
        return binding_error(binding, "%s cannot be rounded", type_name(binding->arena, given));
    const struct type *type = text ? type_decimal(binding->arena, 38, 18) : type_as_decimal(binding->arena, given);
    if (type_is_floating(type))
        type = type->id == TYPE_FLOAT ? type_decimal(binding->arena, 14, 7) : type_decimal(binding->arena, 30, 15);
    return binding_cast(binding, 0, type) && bind_round(binding);
}

static void round_to_bigint(const struct call *call) {
    double (*rounder)(double) = call->expr->kernel->math;
    FOR_EACH_ROW (row, call->rows) column_set_i64(call->out, row, double_to_i64(rounder(arg_f64(call, 0, row))));
}

static bool bind_whole(struct binding *binding) {
    const struct expr *value = binding->expr->args[0];
    if (value->type->id == TYPE_DECIMAL && value->type->scale > 0)
        return binding_replace(
            binding, BIND_FUNCTION(binding, binding->expr->name, value, literal_i64(binding->arena, TYPE_INT, 0)));
    if (value->type->id == TYPE_DECIMAL) return binding_replace(binding, value);
    binding->expr->type = type_of(TYPE_BIGINT);
    return type_is_floating(value->type) ||
           binding_replace(binding, bind_cast(binding->binder, binding->ast, value, binding->expr->type, false));
}

/* A logarithm is null at and below its pole. */
enum { EVERYWHERE, ABOVE_ZERO, ABOVE_MINUS_ONE };

static void unary(const struct call *call) {
    const struct kernel *kernel = call->expr->kernel;
    double pole = kernel->variant == EVERYWHERE ? NAN : kernel->variant == ABOVE_ZERO ? 0 : -1;
    FOR_EACH_ROW (row, call->rows) {
        double x = arg_f64(call, 0, row);
        if (!(x <= pole)) column_set_f64(call->out, row, kernel->math(x));
    }
}

static double sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
static double radians(double x) { return x * (M_PI / 180); }
static double degrees(double x) { return x * (180 / M_PI); }
static double binary_log(double x) { return log(x) / M_LN2; }
static double cotangent(double x) { return 1 / tan(x); }
static double secant(double x) { return 1 / cos(x); }
static double cosecant(double x) { return 1 / sin(x); }

static void power(const struct call *call, uint32_t row) {
    double x = arg_f64(call, 0, row), y = arg_f64(call, 1, row);
    column_set_f64(call->out, row, fabs(x) == 1 && !isfinite(y) ? NAN : pow(x, y)); /* C would give 1. */
}

static void logarithm(const struct call *call, uint32_t row) {
    double base = arg_f64(call, 0, row), x = arg_f64(call, 1, row);
    if (!(base <= 0 || x <= 0)) column_set_f64(call->out, row, log(x) / log(base));
}

static void angle(const struct call *call, uint32_t row) {
    column_set_f64(call->out, row, atan2(arg_f64(call, 0, row) + 0.0, arg_f64(call, 1, row) + 0.0));
}

static void hypotenuse(const struct call *call, uint32_t row) {
    column_set_f64(call->out, row, hypot(arg_f64(call, 0, row), arg_f64(call, 1, row)));
}

static void constant(const struct call *call, uint32_t row) {
    column_set_f64(call->out, row, call_variant(call) == 'e' ? M_E : M_PI);
}

static void is_nan(const struct call *call, uint32_t row) {
    column_set_i64(call->out, row, isnan(arg_f64(call, 0, row)) != 0);
}

static struct column *nan_value(const struct expr *expr, struct eval *eval, struct selection rows) {
    struct column *out = column_new(eval->arena, expr->type, eval->batch->size);
    struct operand value = eval_operand(expr->args[0], eval, rows);
    rows = rows_not_null(eval->arena, value, rows);
    uint32_t *nans = arena_alloc(eval->arena, rows.count * sizeof *nans), count = 0;
    FOR_EACH_ROW (row, rows) {
        double number = value.column->f64[row & value.mask];
        if (isnan(number))
            nans[count++] = row;
        else
            column_set_f64(out, row, number);
    }
    rows = (struct selection){nans, count};
    if (!count) return out;
    struct operand fallback = eval_operand(expr->args[1], eval, rows);
    operand_copy(eval->arena, out, fallback, rows_not_null(eval->arena, fallback, rows));
    return out;
}

static bool bind_nanvl(struct binding *binding) {
    bool single = binding_type(binding, 0)->id == TYPE_FLOAT && binding_type(binding, 1)->id == TYPE_FLOAT;
    binding->expr->type = type_of(single ? TYPE_FLOAT : TYPE_DOUBLE);
    return binding_cast(binding, 0, binding->expr->type) && binding_cast(binding, 1, binding->expr->type);
}

static void factorial(const struct call *call, uint32_t row) {
    int64_t n = arg_i64(call, 0, row), product = 1;
    if (n < 0 || n > 20) return;
    for (; n > 1; n--) product *= n;
    column_set_i64(call->out, row, product);
}

static double real_or_interval(const struct call *call, size_t arg, uint32_t row) {
    return type_is_interval(arg_type(call, arg)) ? (double)arg_i64(call, arg, row) : arg_f64(call, arg, row);
}

static void interval_sign(const struct call *call, uint32_t row) {
    column_set_f64(call->out, row, sign(real_or_interval(call, 0, row)));
}

static bool bind_alike_intervals(struct binding *binding) {
    enum type_id id = binding_type(binding, 0)->id;
    return (binding_type(binding, 1)->id == id && binding_type(binding, 2)->id == id) ||
           binding_error(binding, "the three intervals must all be of months, or all of days and times,");
}

static void width_bucket(const struct call *call, uint32_t row) {
    double x = real_or_interval(call, 0, row), from = real_or_interval(call, 1, row),
           to = real_or_interval(call, 2, row);
    int64_t buckets = arg_i64(call, 3, row), bucket;
    if (buckets <= 0 || buckets == INT64_MAX || isnan(x) || from == to || !isfinite(from) || !isfinite(to)) return;
    if (from < to ? x < from : x > from)
        bucket = 0;
    else if (from < to ? x >= to : x <= to)
        bucket = buckets + 1;
    else
        bucket = saturating_add(double_to_i64((double)buckets * (x - from) / (to - from)), 1);
    column_set_i64(call->out, row, bucket);
}

/* The generator behind random_u64, called once for a whole batch. */
static void *random_bytes(struct arena *arena, size_t size) {
    void *bytes = arena_alloc(arena, size);
    sqlite3_randomness((int)size, bytes);
    return bytes;
}

enum { UNIFORM, NORMAL };

static void random_numbers(const struct call *call) {
    bool normal = call_variant(call) == NORMAL;
    const uint64_t *bits = random_bytes(call->arena, sizeof(uint64_t) * call->rows.count * (normal ? 2 : 1));
    FOR_EACH_ROW (row, call->rows) {
        double x = (double)(*bits++ >> 11) * 0x1p-53;
        if (normal) x = sqrt(-2 * log1p(-x)) * cos(2 * M_PI * (double)(*bits++ >> 11) * 0x1p-53);
        column_set_f64(call->out, row, x);
    }
}

static void uuids(const struct call *call) {
    uint8_t *bits = random_bytes(call->arena, (size_t)16 * call->rows.count);
    FOR_EACH_ROW (row, call->rows) {
        char *text = arena_alloc(call->arena, UUID_TEXT_LENGTH);
        column_set_str(call->out, row, str_between(text, uuid_v4_put(text, bits)));
        bits += 16;
    }
}

static bool bind_random(struct binding *binding) {
    binding->expr->random = true;
    return true;
}

#define REAL_ON(names, function, domain, doc)                                                                          \
    {                                                                                                                  \
        names, "x DOUBLE -> DOUBLE", doc, { .loop = unary, .variant = (domain), .math = (function) }                   \
    }
#define REAL(names, function, doc) REAL_ON(names, function, EVERYWHERE, doc)

static const struct function functions[] = {
    {"round",
     "x NUMBER, digits INT = 0 -> as x",
     "Rounds a half away from zero.",
     {round_to_digits, .variant = ROUND_HALF_UP},
     bind_round},
    {"bround",
     "x NUMBER, digits INT = 0 -> as x",
     "Rounds a half to the even digit.",
     {round_to_digits, .variant = ROUND_HALF_EVEN},
     bind_round},
    {"floor",
     "x NUMBER -> a BIGINT or a DECIMAL",
     "Rounds down.",
     {.loop = round_to_bigint, .math = floor},
     bind_whole},
    {"floor",
     "x ANY, digits INT -> a DECIMAL",
     "Rounds down.",
     {round_to_digits, .variant = ROUND_FLOOR},
     bind_round_as_decimal},
    {"ceil ceiling",
     "x NUMBER -> a BIGINT or a DECIMAL",
     "Rounds up.",
     {.loop = round_to_bigint, .math = ceil},
     bind_whole},
    {"ceil ceiling",
     "x ANY, digits INT -> a DECIMAL",
     "Rounds up.",
     {round_to_digits, .variant = ROUND_CEILING},
     bind_round_as_decimal},
    REAL("rint", rint, "The nearest whole number; a half goes to the even one."),
    REAL("sign signum", sign, "-1, 0 or 1."),
    {"sign signum", "x INTERVAL -> DOUBLE", "-1, 0 or 1.", {interval_sign}},
    REAL("sqrt", sqrt, "The square root."),
    REAL("cbrt", cbrt, "The cube root."),
    REAL("exp", exp, "e to the power x."),
    REAL("expm1", expm1, "exp(x) - 1."),
    {"pow power", "x DOUBLE, y DOUBLE -> DOUBLE", "x to the power y.", {power}},
    REAL_ON("ln log", log, ABOVE_ZERO, "The natural logarithm; null unless x is positive."),
    {"log", "base DOUBLE, x DOUBLE -> DOUBLE", "The logarithm to a base.", {logarithm}},
    REAL_ON("log10", log10, ABOVE_ZERO, "The logarithm to base 10."),
    REAL_ON("log2", binary_log, ABOVE_ZERO, "The logarithm to base 2."),
    REAL_ON("log1p", log1p, ABOVE_MINUS_ONE, "ln(1 + x)."),
    REAL("sin", sin, "The sine of radians."),
    REAL("cos", cos, "The cosine."),
    REAL("tan", tan, "The tangent."),
    REAL("cot", cotangent, "The cotangent."),
    REAL("sec", secant, "The secant."),
    REAL("csc", cosecant, "The cosecant."),
    REAL("asin", asin, "The inverse sine."),
    REAL("acos", acos, "The inverse cosine."),
    REAL("atan", atan, "The inverse tangent."),
    REAL("sinh", sinh, "The hyperbolic sine."),
    REAL("cosh", cosh, "The hyperbolic cosine."),
    REAL("tanh", tanh, "The hyperbolic tangent."),
    REAL("asinh", asinh, "The inverse hyperbolic sine."),
    REAL("acosh", acosh, "The inverse hyperbolic cosine."),
    REAL("atanh", atanh, "The inverse hyperbolic tangent."),
    REAL("radians", radians, "Degrees as radians."),
    REAL("degrees", degrees, "Radians as degrees."),
    {"atan2", "y DOUBLE, x DOUBLE -> DOUBLE", "The angle of the point (x, y).", {angle}},
    {"hypot", "x DOUBLE, y DOUBLE -> DOUBLE", "The distance of the point (x, y) from the origin.", {hypotenuse}},
    {"pi", "-> DOUBLE", "3.14159...", {constant, .variant = 'p'}},
    {"e", "-> DOUBLE", "2.71828...", {constant, .variant = 'e'}},
    {"isnan", "x DOUBLE -> BOOLEAN", "Whether x is NaN; false for null.", {is_nan, .nulls = NULL_SEEN}},
    {"nanvl",
     "x NUMBER, fallback NUMBER -> a DOUBLE or a FLOAT",
     "x, or the fallback when x is NaN.",
     {.lazy = nan_value},
     bind_nanvl},
    {"factorial", "n INT -> BIGINT", "Null unless n is from 0 to 20.", {factorial}},
    {"width_bucket",
     "x DOUBLE, from DOUBLE, to DOUBLE, buckets BIGINT -> BIGINT",
     "The bucket of x, from 1; 0 before the range, and buckets + 1 after it.",
     {width_bucket}},
    {"width_bucket",
     "x INTERVAL, from INTERVAL, to INTERVAL, buckets BIGINT -> BIGINT",
     "The same for intervals.",
     {width_bucket},
     bind_alike_intervals},
    {"rand random",
     "-> DOUBLE",
     "A random number from 0 up to 1. It takes no seed: for a repeatable sample, use `hash`.",
     {.loop = random_numbers, .variant = UNIFORM},
     bind_random},
    {"randn",
     "-> DOUBLE",
     "A random number from the standard normal distribution.",
     {.loop = random_numbers, .variant = NORMAL},
     bind_random},
    {"uuid", "-> STRING", "A random UUID.", {.loop = uuids}, bind_random},
    {0},
};

const struct function_family math_functions = {"Mathematics", functions};
