/* Finds the time range in a join's condition, by reading each comparison as a sum of event times and a constant. */
#include "engine/operators/join/bounds.h"

#include <math.h>

#define LONGEST_OFFSET_US 1e18

/* counts[LEFT] * the left time + counts[RIGHT] * the right time + constant_us */
struct sum {
    const struct join *join;
    const struct join_bounds *bounds;
    int counts[2];
    double constant_us;
};

static bool is_time(const struct type *type) { return type->id == TYPE_TIMESTAMP || type->id == TYPE_INTERVAL_TIME; }

double literal_number(const struct expr *literal) {
    const struct column *value = literal->value;
    return literal->type->layout == LAYOUT_I64   ? (double)value->i64[0]
           : literal->type->layout == LAYOUT_F64 ? value->f64[0]
                                                 : (double)value->i128[0] / pow(10, literal->type->scale);
}

bool read_comparison(const struct expr *expr, const struct expr **greater, const struct expr **lesser,
                     bool *is_inclusive) {
    static const char *const names[] = {">", ">=", "<", "<="};
    for (size_t i = 0; i < COUNT_OF(names) && expr->kind == EXPR_CALL; i++) {
        if (strcmp(expr->name, names[i]) != 0) continue;
        *greater = expr->args[i / 2];
        *lesser = expr->args[1 - i / 2];
        *is_inclusive = i % 2;
        return true;
    }
    return false;
}

static bool add_literal(struct sum *sum, const struct expr *literal, int sign) {
    if (!literal->value->valid[0] || !(is_time(literal->type) || type_is_numeric(literal->type))) return false;
    double number = literal_number(literal);
    sum->constant_us += sign * (is_time(literal->type) ? number : number * US_PER_SECOND);
    return true;
}

/* False for anything but sums of the two event times and constants. A bare number means seconds. */
static bool add_term(struct sum *sum, const struct expr *expr, int sign) {
    if (expr->kind == EXPR_LITERAL) return add_literal(sum, expr, sign);
    if (expr->kind == EXPR_COLUMN) {
        enum side side = expr->column < join_offset(sum->join, RIGHT) ? LEFT : RIGHT;
        sum->counts[side] += sign;
        return expr->type->id == TYPE_TIMESTAMP &&
               (int)(expr->column - join_offset(sum->join, side)) == sum->bounds->time_columns[side];
    }
    if (!is_time(expr->type) && !type_is_numeric(expr->type)) return false;
    if (strcmp(expr->name, "cast") == 0) {
        /* An interval becomes a number of its own unit, which need not be seconds. */
        bool of_interval = expr->type->id == TYPE_INTERVAL_TIME,
             from_interval = expr->args[0]->type->id == TYPE_INTERVAL_TIME;
        return of_interval == from_interval && add_term(sum, expr->args[0], sign);
    }
    if (strcmp(expr->name, "negative") == 0) return add_term(sum, expr->args[0], -sign);
    bool plus = strcmp(expr->name, "+") == 0;
    return (plus || strcmp(expr->name, "-") == 0) && add_term(sum, expr->args[0], sign) &&
           add_term(sum, expr->args[1], plus ? sign : -sign);
}

static void take_range(const struct join *join, const struct expr *conjunct, struct join_bounds *bounds) {
    struct sum sum = {.join = join, .bounds = bounds};
    const struct expr *greater, *lesser;
    bool is_inclusive;
    if (!read_comparison(conjunct, &greater, &lesser, &is_inclusive) || !add_term(&sum, greater, 1) ||
        !add_term(&sum, lesser, -1))
        return;
    if (sum.counts[LEFT] * sum.counts[RIGHT] != -1 || !(fabs(sum.constant_us) < LONGEST_OFFSET_US)) return;

    /* This side's time > the other's - constant. Spark works in whole milliseconds, and the loosest bound wins. */
    enum side side = sum.counts[LEFT] > 0 ? LEFT : RIGHT;
    int64_t offset_us = (floor_div((int64_t)-sum.constant_us, US_PER_MS) - is_inclusive) * US_PER_MS;
    bounds->offset_us[side] = bounds->ranged[side] ? MIN(bounds->offset_us[side], offset_us) : offset_us;
    bounds->ranged[side] = true;
}

static int find_time_key(const struct join *join) {
    for (enum side side = LEFT; side <= RIGHT; side++) {
        for (size_t i = 0; i < join->key_count; i++) {
            const struct expr *key = join->keys[i].sides[side];
            if (key->kind == EXPR_COLUMN && join->inputs[side]->traits[key->column].event_time) return (int)i;
        }
    }
    return -1;
}

static bool check_side(const struct step_binding *step, const struct join *join, const struct join_bounds *bounds,
                       enum side side) {
    const char *kind = join_kind_name(join->kind);
    enum side other = other_side(side);
    bool semi = join->kind == JOIN_LEFT_SEMI && side == LEFT;
    if ((!join_preserves(join, side) && !semi) || (semi && bounds->time_key >= 0)) return true;

    if (bounds->time_columns[side] < 0 || (bounds->time_key < 0 && bounds->time_columns[other] < 0))
        return diagnose(step->diagnostics, join->kind_pos,
                        "a %s join of streams needs a watermark on '%s', to know when a row can no longer find a "
                        "match; add `watermark: {column: ..., delay: ...}` there, and keep that column as it is: an "
                        "expression over it, or a key that a full join has merged, is no event time",
                        kind, join->names[bounds->time_columns[side] < 0 ? side : other]);
    if (join_evicts(bounds, side)) return true;
    return diagnose(step->diagnostics, join->kind_pos,
                    "a %s join of streams needs a time range, to know when a row of '%s' can no longer find a match; "
                    "add a condition such as `%s.%s <= %s.%s + INTERVAL 1 HOUR`, written with + or - and no function, "
                    "or join on a window",
                    kind, join->names[side], join->names[other],
                    join->inputs[other]->schema->fields[bounds->time_columns[other]].name, join->names[side],
                    join->inputs[side]->schema->fields[bounds->time_columns[side]].name);
}

bool join_find_bounds(const struct step_binding *step, const struct join *join, struct join_bounds *bounds) {
    *bounds = (struct join_bounds){.time_key = find_time_key(join)};
    for (enum side side = LEFT; side <= RIGHT; side++)
        if (!step_event_time_column(step, join->inputs[side], &bounds->time_columns[side])) return false;
    for (size_t i = 0; i < join->shared.count && bounds->time_key < 0; i++)
        take_range(join, join->shared.items[i], bounds);
    return check_side(step, join, bounds, LEFT) && check_side(step, join, bounds, RIGHT);
}
