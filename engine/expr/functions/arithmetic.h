/* What the arithmetic of numbers and the functions on times share. */
#pragma once

#include "engine/expr/function.h"

enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, DIVIDE_WHOLE, REMAINDER, POSITIVE_REMAINDER };

/* Binds an operation that has a date, a timestamp or an interval on either side. */
bool bind_time_arithmetic(struct binding *binding, enum operation operation);
/* Fails because the operation does not exist for its operands' types. */
bool arithmetic_mismatch(const struct binding *binding);
void fail_division_by_zero(const struct call *call, uint32_t row);

/* Calendar steps on the zone's wall clock. False on overflow. */
bool timestamp_add_days(const struct time_zone *zone, int64_t us, int64_t days, int64_t *result);
bool timestamp_add_months(const struct time_zone *zone, int64_t us, int64_t months, int64_t *result);
/* Whole days go by the wall clock, and the rest by elapsed time. */
bool timestamp_add_time(const struct time_zone *zone, int64_t us, int64_t interval_us, int64_t *result);

/* The zone in which an argument's wall clock is read: none for TIMESTAMP_NTZ. */
static inline const struct time_zone *arg_zone(const struct call *call, size_t arg) {
    return arg_type(call, arg)->id == TYPE_TIMESTAMP ? call->expr->zone : NULL;
}
/* The zone that a STRING argument names; or NULL, having failed the row. */
const struct time_zone *arg_named_zone(const struct call *call, size_t arg, uint32_t row);
