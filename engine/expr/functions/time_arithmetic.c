/* The operators on dates, timestamps and intervals. */
#include "engine/expr/functions/arithmetic.h"

#include "core/time/calendar.h"
#include "core/time/time_zone.h"

#include <math.h>

/* The same time of day on another date. */
static bool move_to_day(const struct time_zone *zone, int64_t us, int128_t day, int64_t *result) {
    int128_t local = day * US_PER_DAY + floor_mod(time_zone_to_local(zone, us), US_PER_DAY);
    if (local != (int64_t)local) return false;
    *result = zone ? time_zone_to_utc_keeping(zone, (int64_t)local, time_zone_offset(zone, us)) : (int64_t)local;
    return true;
}

bool timestamp_add_days(const struct time_zone *zone, int64_t us, int64_t days, int64_t *result) {
    return move_to_day(zone, us, (int128_t)floor_div(time_zone_to_local(zone, us), US_PER_DAY) + days, result);
}

bool timestamp_add_months(const struct time_zone *zone, int64_t us, int64_t months, int64_t *result) {
    int64_t day = floor_div(time_zone_to_local(zone, us), US_PER_DAY);
    return months == (int32_t)months && move_to_day(zone, us, calendar_add_months(day, months), result);
}

bool timestamp_add_time(const struct time_zone *zone, int64_t us, int64_t interval_us, int64_t *result) {
    int64_t days = zone && zone->rules ? interval_us / US_PER_DAY : 0;
    if (days && !timestamp_add_days(zone, us, days, &us)) return false;
    return !__builtin_add_overflow(us, interval_us - days * US_PER_DAY, result);
}

/* A date or a timestamp, plus or minus an interval or a number of days. */
static void shift_time(const struct call *call, uint32_t row) {
    int64_t time = arg_i64(call, 0, row), amount = arg_i64(call, 1, row), result = 0;
    enum type_id unit = arg_type(call, 1)->id;
    bool fits = call_variant(call) == ADD || !__builtin_sub_overflow(0, amount, &amount);
    if (call->expr->type->id != TYPE_DATE) {
        fits &= (unit == TYPE_INTERVAL_MONTH ? timestamp_add_months : timestamp_add_time)(arg_zone(call, 0), time,
                                                                                          amount, &result);
    } else if (unit == TYPE_INTERVAL_MONTH) {
        result = calendar_add_months(time, amount);
    } else {
        result = time + (unit == TYPE_INTERVAL_TIME ? amount / US_PER_DAY : amount);
    }
    call_set_checked(call, row, fits && i64_fits(result, call->expr->type->id), result);
}

/* By the wall clock, as Spark does: noon to noon is a day even when the clocks change. */
static void time_between(const struct call *call, uint32_t row) {
    const struct time_zone *zone = arg_zone(call, 0);
    int128_t us =
        (int128_t)time_zone_to_local(zone, arg_i64(call, 0, row)) - time_zone_to_local(zone, arg_i64(call, 1, row));
    if (arg_type(call, 0)->id == TYPE_DATE) us *= US_PER_DAY;
    call_set_checked(call, row, us == (int64_t)us, (int64_t)us);
}

/* The factor is a DECIMAL or a DOUBLE. */
static void scale_interval(const struct call *call, uint32_t row) {
    bool divides = call_variant(call) == DIVIDE, exact = arg_type(call, 1)->id == TYPE_DECIMAL, fits;
    int64_t value = arg_i64(call, 0, row);
    int128_t result = 0;
    if (divides && (exact ? arg_decimal(call, 1, row).unscaled == 0 : arg_f64(call, 1, row) == 0)) {
        fail_division_by_zero(call, row);
        return;
    }
    if (exact) {
        fits = (divides ? decimal_divide : decimal_multiply)((struct decimal){value, 0}, arg_decimal(call, 1, row),
                                                             DECIMAL_MAX_PRECISION, 0, &result);
    } else {
        double scaled = round(divides ? (double)value / arg_f64(call, 1, row) : (double)value * arg_f64(call, 1, row));
        fits = scaled >= -0x1p63 && scaled < 0x1p63;
        result = double_to_i64(scaled);
    }
    call_set_checked(call, row, fits && result == (int64_t)result && i64_fits((int64_t)result, call->expr->type->id),
                     (int64_t)result);
}

static void swap_operands(struct expr *expr) {
    const struct expr *first = expr->args[0];
    expr->args[0] = expr->args[1];
    expr->args[1] = first;
}

static bool is_text_or_null(const struct type *type) { return type->id == TYPE_STRING || type->id == TYPE_VOID; }

static bool bind_scaling(struct binding *binding, enum operation operation) {
    static const struct kernel times = {scale_interval, .variant = MULTIPLY},
                               over = {scale_interval, .variant = DIVIDE};
    struct expr *expr = binding->expr;
    size_t side = operation == MULTIPLY && !type_is_interval(binding_type(binding, 0));
    const struct type *interval = binding_type(binding, side), *factor = binding_type(binding, !side);
    if (!type_is_interval(interval) || !(type_is_numeric(factor) || is_text_or_null(factor)))
        return arithmetic_mismatch(binding);
    if (side) swap_operands(expr);
    expr->type = type_of(interval->id);
    expr->kernel = operation == MULTIPLY ? &times : &over;
    return binding_cast(binding, 1,
                        is_text_or_null(factor) ? type_of(TYPE_DOUBLE) : type_as_decimal(binding->arena, factor));
}

static bool bind_difference(struct binding *binding) {
    static const struct kernel kernel = {time_between};
    bool zoneless =
        binding_type(binding, 0)->id == TYPE_TIMESTAMP_NTZ || binding_type(binding, 1)->id == TYPE_TIMESTAMP_NTZ;
    for (size_t i = 0; zoneless && i < 2; i++)
        if (!binding_cast(binding, i, type_of(TYPE_TIMESTAMP_NTZ))) return false;
    const struct type *common = binding_unify(binding, 0, 1);
    if (!common) return false;
    binding->expr->type = type_interval(binding->arena, UNIT_DAY, common->id == TYPE_DATE ? UNIT_DAY : UNIT_SECOND);
    binding->expr->kernel = &kernel;
    return true;
}

static bool bind_shift(struct binding *binding, enum operation operation) {
    static const struct kernel later = {shift_time, .variant = ADD}, earlier = {shift_time, .variant = SUBTRACT};
    struct expr *expr = binding->expr;
    const struct type *first = binding_type(binding, 0);
    size_t side = operation == ADD && (type_is_interval(first) || type_is_datetime(binding_type(binding, 1)));
    const struct type *time = binding_type(binding, side), *amount = binding_type(binding, !side);
    bool text = time->id == TYPE_STRING && amount->id == TYPE_INTERVAL_TIME;
    bool days =
        time->id == TYPE_DATE && (amount->id == TYPE_STRING || (type_is_integer(amount) && amount->id != TYPE_BIGINT));
    if (!text && !days && !(type_is_datetime(time) && (type_is_interval(amount) || amount->id == TYPE_VOID)))
        return type_is_datetime(time) && type_is_numeric(amount)
                   ? binding_error(binding, "%s needs a unit beside %s; write an interval such as INTERVAL 1 DAY",
                                   type_name(binding->arena, amount), type_name(binding->arena, time))
                   : arithmetic_mismatch(binding);
    if (side) swap_operands(expr);
    if (text || (time->id == TYPE_DATE && (amount->id == TYPE_VOID || amount->last_unit > UNIT_DAY)))
        time = type_of(TYPE_TIMESTAMP);
    expr->type = time;
    expr->kernel = operation == ADD ? &later : &earlier;
    if (!binding_cast(binding, 0, time) || (days && !binding_cast(binding, 1, type_of(TYPE_INT)))) return false;
    if (!text) return true;
    return binding_replace(binding, bind_cast(binding->binder, binding->ast, bind_finish(binding->binder, expr),
                                              type_of(TYPE_STRING), false));
}

bool bind_time_arithmetic(struct binding *binding, enum operation operation) {
    const struct type *a = binding_type(binding, 0), *b = binding_type(binding, 1);
    if (operation == MULTIPLY || operation == DIVIDE) return bind_scaling(binding, operation);
    if (operation != ADD && operation != SUBTRACT) return arithmetic_mismatch(binding);
    bool b_is_time = type_is_datetime(b) || b->id == TYPE_STRING || b->id == TYPE_VOID;
    if (operation == SUBTRACT && (type_is_datetime(a) || is_text_or_null(a)) && b_is_time)
        return bind_difference(binding);
    return bind_shift(binding, operation);
}
