/* Reads each comparison as a sum of one column of each side and a constant, give or take what rounding may add. */
#include "engine/operators/join/range.h"

#include "core/time/time_zone.h"
#include "engine/operators/join/bounds.h"

#include <math.h>

#define WIDEST_RANGE 1e18
/* No zone's clocks have ever jumped further. */
#define LONGEST_CLOCK_CHANGE_US (26 * US_PER_HOUR)
/* Nor changed and changed back within this. */
#define SAMPLE_STEP_US (2 * US_PER_DAY)
#define LONGEST_REACH_US (40 * US_PER_DAY)

/* factors[LEFT] * the left column + factors[RIGHT] * the right column + constant, each value as it is stored. */
struct sum {
    const struct join *join;
    bool clocks_change;
    int columns[2];
    long double factors[2], constant, error;
    long double wall_clock_steps, reach; /* The sums of their factors, and of the constants' sizes. */
};

/* The functions that are a sum of their arguments, each times a factor. */
static const struct {
    const char *name;
    size_t arg_count;
    double factors[2];
} linear_functions[] = {
    {"+", 2, {1, 1}},
    {"-", 2, {1, -1}},
    {"negative", 1, {-1}},
    {"date_add", 2, {1, 1}},
    {"date_sub", 2, {1, -1}},
    {"datediff", 2, {1, -1}},
    {"unix_timestamp", 1, {1e-6}},
    {"unix_seconds", 1, {1e-6}},
    {"unix_millis", 1, {1e-3}},
    {"unix_micros", 1, {1}},
    {"timestamp_seconds", 1, {1e6}},
    {"timestamp_millis", 1, {1e3}},
    {"timestamp_micros", 1, {1}},
};

static bool is_in_micros(const struct type *type) {
    return type->id == TYPE_TIMESTAMP || type->id == TYPE_TIMESTAMP_NTZ || type->id == TYPE_INTERVAL_TIME;
}

static bool is_number(const struct type *type) { return type_is_numeric(type) && type->id != TYPE_FLOAT; }

static bool add_term(struct sum *sum, const struct expr *expr, long double factor);

static bool add_column(struct sum *sum, const struct expr *expr, long double factor) {
    enum side side = expr->column < join_offset(sum->join, RIGHT) ? LEFT : RIGHT;
    int column = (int)(expr->column - join_offset(sum->join, side));
    if (expr->type->layout != LAYOUT_I64) return false;
    if (sum->columns[side] >= 0 && sum->columns[side] != column) return false;
    sum->columns[side] = column;
    sum->factors[side] += factor;
    return true;
}

static bool add_cast(struct sum *sum, const struct expr *cast, long double factor) {
    const struct type *from = cast->args[0]->type, *to = cast->type;
    if (from->id == TYPE_BIGINT && to->id == TYPE_DOUBLE) return false; /* It rounds by up to a thousand. */
    if (is_number(from) && is_number(to)) return add_term(sum, cast->args[0], factor);
    if (from->id == TYPE_TIMESTAMP && is_number(to)) return add_term(sum, cast->args[0], factor * 1e-6);
    return is_number(from) && to->id == TYPE_TIMESTAMP && add_term(sum, cast->args[0], factor * 1e6);
}

/* Days are added to a time, and times are subtracted, by the wall clock. */
static bool goes_by_wall_clock(const struct expr *call) {
    if (call->arg_count != 2 || call->args[0]->type->id != TYPE_TIMESTAMP) return false;
    const struct expr *amount = call->args[1];
    return amount->kind != EXPR_LITERAL || amount->type->id != TYPE_INTERVAL_TIME ||
           amount->value->i64[0] / US_PER_DAY != 0;
}

/* timestampadd(unit, count, time) and timestampdiff(unit, start, end). */
static bool add_steps(struct sum *sum, const struct expr *call, long double factor) {
    int64_t unit_us = time_step_unit_us(call);
    if (is_in_micros(call->type)) {
        if (sum->clocks_change && unit_us >= US_PER_DAY) sum->wall_clock_steps += fabsl(factor);
        return add_term(sum, call->args[1], factor * unit_us) && add_term(sum, call->args[2], factor);
    }
    /* What is cut off is part of how far the condition looks. */
    sum->reach += fabsl(factor);
    if (sum->clocks_change) sum->wall_clock_steps += fabsl(factor) / unit_us;
    return add_term(sum, call->args[1], -factor / unit_us) && add_term(sum, call->args[2], factor / unit_us);
}

static bool add_call(struct sum *sum, const struct expr *call, long double factor) {
    sum->error += fabsl(factor);
    if (strcmp(call->name, "cast") == 0) return add_cast(sum, call, factor);
    if (time_step_unit_us(call)) return add_steps(sum, call, factor);
    if (sum->clocks_change && goes_by_wall_clock(call)) sum->wall_clock_steps += fabsl(factor);
    for (size_t i = 0; i < COUNT_OF(linear_functions); i++) {
        if (strcmp(call->name, linear_functions[i].name) != 0 || call->arg_count != linear_functions[i].arg_count)
            continue;
        bool is_sum = true;
        for (size_t arg = 0; arg < call->arg_count && is_sum; arg++) {
            const struct type *type = call->args[arg]->type;
            bool has_one_unit = call->arg_count == 1 ? type->id != TYPE_DATE && type->id != TYPE_TIMESTAMP_NTZ
                                                     : is_in_micros(type) == is_in_micros(call->type);
            is_sum = has_one_unit && add_term(sum, call->args[arg], factor * linear_functions[i].factors[arg]);
        }
        return is_sum;
    }
    return false;
}

static bool add_term(struct sum *sum, const struct expr *expr, long double factor) {
    if (!is_in_micros(expr->type) && !is_number(expr->type) && expr->type->id != TYPE_DATE) return false;
    if (expr->kind == EXPR_COLUMN) return add_column(sum, expr, factor);
    if (expr->kind == EXPR_CALL) return add_call(sum, expr, factor);
    if (expr->kind != EXPR_LITERAL || !expr->value->valid[0]) return false;
    sum->constant += factor * literal_number(expr);
    sum->reach += fabsl(factor * literal_number(expr));
    return true;
}

/* The ranges that the condition has, one for each pair of columns. */
struct ranges {
    struct join_range items[8];
    size_t count;
};

static bool is_instant(const struct join *join, enum side side, int column) {
    return join->inputs[side]->schema->fields[column].type->id == TYPE_TIMESTAMP;
}

/* Notes that `greater` >= `sign` * `lesser`. */
static void add_bound(struct ranges *ranges, struct sum sum, const struct expr *greater, const struct expr *lesser,
                      int sign) {
    if (!add_term(&sum, greater, 1) || !add_term(&sum, lesser, -sign)) return;
    long double factor = sum.factors[RIGHT];
    if (factor == 0 || sum.factors[LEFT] != -factor) return;
    long double bound = -sum.constant / factor, reach = sum.reach / fabsl(factor);
    long double error = sum.error / fabsl(factor) + reach * 1e-15 + 1, steps = sum.wall_clock_steps / fabsl(factor);
    bool can_look = reach < LONGEST_REACH_US && is_instant(sum.join, LEFT, sum.columns[LEFT]) &&
                    is_instant(sum.join, RIGHT, sum.columns[RIGHT]);
    if (!can_look) error += steps * LONGEST_CLOCK_CHANGE_US;
    if (!(fabsl(bound) + error < WIDEST_RANGE)) return;

    struct join_range *range = ranges->items;
    while (range < ranges->items + ranges->count && memcmp(range->columns, sum.columns, sizeof(sum.columns)) != 0)
        range++;
    if (range == ranges->items + COUNT_OF(ranges->items)) return;
    if (range == ranges->items + ranges->count)
        ranges->items[ranges->count++] =
            (struct join_range){{sum.columns[LEFT], sum.columns[RIGHT]}, INT64_MIN, INT64_MAX};
    if (can_look && steps > 0) {
        range->wall_clock_steps = MAX(range->wall_clock_steps, (int64_t)ceill(steps));
        range->reach_us = MAX(range->reach_us, (int64_t)(reach + error));
    }
    if (factor > 0)
        range->lowest = MAX(range->lowest, (int64_t)(bound - error));
    else
        range->highest = MIN(range->highest, (int64_t)(bound + error));
}

/* Both bounds are better than one, and time is better than a number, since old rows then leave together. */
static int merit_of(const struct join *join, const struct join_range *range) {
    return 2 * ((range->lowest != INT64_MIN) + (range->highest != INT64_MAX)) +
           is_in_micros(join->inputs[LEFT]->schema->fields[range->columns[LEFT]].type);
}

struct join_range join_find_range(const struct join *join, const struct time_zone *zone) {
    struct ranges ranges = {0};
    const struct sum empty = {join, zone && zone->rules, {-1, -1}};
    for (size_t i = 0; i < join->shared.count; i++) {
        const struct expr *greater, *lesser;
        bool is_inclusive;
        const struct expr *conjunct = join->shared.items[i];
        for (size_t first = 0; first < 2 && conjunct->kind == EXPR_CALL && strcmp(conjunct->name, "=") == 0; first++)
            add_bound(&ranges, empty, conjunct->args[first], conjunct->args[1 - first], 1);
        if (!read_comparison(conjunct, &greater, &lesser, &is_inclusive)) continue;
        bool is_absolute = lesser->kind == EXPR_CALL && strcmp(lesser->name, "abs") == 0;
        add_bound(&ranges, empty, greater, is_absolute ? lesser->args[0] : lesser, 1);
        if (is_absolute) add_bound(&ranges, empty, greater, lesser->args[0], -1);
    }
    struct join_range best = {{-1, -1}, INT64_MIN, INT64_MAX};
    for (size_t i = 0; i < ranges.count; i++)
        if (!i || merit_of(join, &ranges.items[i]) > merit_of(join, &best)) best = ranges.items[i];
    best.zone = zone;
    return best;
}

/* How far the clocks of the zone move within `reach_us` of a time. */
static int64_t clock_change_near(const struct time_zone *zone, int64_t time_us, int64_t reach_us) {
    int32_t least_s = time_zone_offset(zone, saturating_add(time_us, reach_us)), most_s = least_s;
    for (int64_t at_us = -reach_us; at_us < reach_us; at_us += SAMPLE_STEP_US) {
        int32_t offset_s = time_zone_offset(zone, saturating_add(time_us, at_us));
        least_s = MIN(least_s, offset_s);
        most_s = MAX(most_s, offset_s);
    }
    return (most_s - least_s) * US_PER_SECOND;
}

/* A change of the clocks widens the range, which may bring another within reach. So it looks widely, then closely. */
static int64_t slack_at(const struct join_range *range, int64_t time_us) {
    int64_t slack_us = range->wall_clock_steps * LONGEST_CLOCK_CHANGE_US;
    for (int look = 0; look < 2 && slack_us; look++)
        slack_us = range->wall_clock_steps * clock_change_near(range->zone, time_us, range->reach_us + slack_us);
    return slack_us;
}

struct span_of_times join_range_around(const struct join_range *range, enum side side, int64_t time) {
    int64_t slack = slack_at(range, time);
    bool has_lowest = range->lowest != INT64_MIN, has_highest = range->highest != INT64_MAX;
    int64_t lowest = has_lowest ? range->lowest - slack : 0, highest = has_highest ? range->highest + slack : 0;
    if (side == LEFT)
        return (struct span_of_times){has_lowest ? saturating_add(time, lowest) : INT64_MIN,
                                      has_highest ? saturating_add(time, highest) : INT64_MAX};
    return (struct span_of_times){has_highest ? saturating_add(time, -highest) : INT64_MIN,
                                  has_lowest ? saturating_add(time, -lowest) : INT64_MAX};
}
