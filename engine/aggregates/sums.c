/* Counts, totals and means. Exact totals are kept wider than their type, so only a result can overflow. */
#include "core/text/decimal.h"
#include "engine/aggregates/families.h"

/* ---- count and count_if ---- */

static void count_add_rows(const struct accumulator *self, const struct accumulator_input *input,
                           const struct cell *cells, size_t count) {
    (void)input;
    for (size_t i = 0; i < count; i++) ++*(int64_t *)accumulator_state(self, cells[i]);
}

static void count_combine(void *into, const void *from) { *(int64_t *)into += *(const int64_t *)from; }

static void count_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    (void)eval;
    column_set_i64(out, cell.row, *(int64_t *)accumulator_state(self, cell));
}

static struct selection keep_true(const struct accumulator *self, struct eval *eval, struct selection rows,
                                  struct accumulator_input *input) {
    (void)self;
    return ROWS_WHERE(eval->arena, row, rows, input->args[0]->i64[row] != 0);
}

static const struct accumulator_kind count_kind = {
    .size = sizeof(int64_t), .add = count_add_rows, .combine = count_combine, .result = count_result};
static const struct accumulator_kind count_if_kind = {.size = sizeof(int64_t),
                                                      .prepare = keep_true,
                                                      .add = count_add_rows,
                                                      .combine = count_combine,
                                                      .result = count_result};

bool bind_count(const struct aggregate_call *call, struct accumulator *out) {
    (void)call;
    out->kind = &count_kind;
    out->type = type_of(TYPE_BIGINT);
    return true;
}

bool bind_count_if(const struct aggregate_call *call, struct accumulator *out) {
    out->kind = &count_if_kind;
    out->type = type_of(TYPE_BIGINT);
    return boolean_argument(call, out, 0);
}

/* ---- sum and avg ---- */

static bool is_mean(const struct accumulator *self) { return self->variant & TOTAL_MEAN; }

static void fail_overflow(const struct accumulator *self, struct cell cell, struct eval *eval) {
    if (self->variant & TOTAL_LENIENT) return;
    eval_fail(eval, cell.row, "%s overflows %s for this group; %s", self->label, type_name(eval->arena, self->type),
              self->type->id == TYPE_BIGINT    ? "cast its argument to DECIMAL(38,0) or DOUBLE"
              : self->type->id == TYPE_DECIMAL ? "cast its argument to DOUBLE, or to a DECIMAL with fewer places"
                                               : "aggregate a number in place of the interval");
}

struct real_total {
    int64_t count;
    double sum;
};

static void real_add_rows(const struct accumulator *self, const struct accumulator_input *input,
                          const struct cell *cells, size_t count) {
    const double *values = input->args[0]->f64;
    for (size_t i = 0; i < count; i++) {
        struct real_total *total = accumulator_state(self, cells[i]);
        total->count++;
        total->sum += values[cells[i].row];
    }
}

static void real_combine(void *into, const void *from) {
    struct real_total *total = into;
    const struct real_total *other = from;
    total->count += other->count;
    total->sum += other->sum;
}

static void real_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    (void)eval;
    const struct real_total *total = accumulator_state(self, cell);
    if (total->count) column_set_f64(out, cell.row, is_mean(self) ? total->sum / (double)total->count : total->sum);
}

/* Integers and intervals: 2^63 rows of 64 bits cannot overflow it. */
struct integer_total {
    int64_t count;
    stored_i128 sum;
};

static void integer_add_rows(const struct accumulator *self, const struct accumulator_input *input,
                             const struct cell *cells, size_t count) {
    const int64_t *values = input->args[0]->i64;
    for (size_t i = 0; i < count; i++) {
        struct integer_total *total = accumulator_state(self, cells[i]);
        total->count++;
        total->sum += values[cells[i].row];
    }
}

static void integer_combine(void *into, const void *from) {
    struct integer_total *total = into;
    const struct integer_total *other = from;
    total->count += other->count;
    total->sum += other->sum;
}

static void integer_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    const struct integer_total *total = accumulator_state(self, cell);
    if (!total->count) return;
    int128_t value = total->sum;
    int64_t highest = self->type->id == TYPE_INTERVAL_MONTH ? INT32_MAX : INT64_MAX;
    /* As in Spark, a mean fails where its sum would. */
    if (value > highest || value < -highest - 1) {
        fail_overflow(self, cell, eval);
        return;
    }
    if (is_mean(self)) value = (value + (value < 0 ? -total->count : total->count) / 2) / total->count; /* Half up. */
    column_set_i64(out, cell.row, (int64_t)value);
}

static void real_from_integer(const struct accumulator *self, const void *stored, uint32_t stored_size, void *state) {
    (void)stored_size;
    (void)self;
    const struct integer_total *total = stored;
    *(struct real_total *)state = (struct real_total){total->count, (double)total->sum};
}

/* The total is sum + wraps * 2^128. */
struct decimal_total {
    int64_t count, wraps;
    stored_i128 sum;
};

static inline void decimal_total_add(struct decimal_total *total, int128_t value) {
    int128_t sum;
    if (UNLIKELY(__builtin_add_overflow(total->sum, value, &sum))) total->wraps += value < 0 ? -1 : 1;
    total->sum = sum;
}

static void decimal_add_rows(const struct accumulator *self, const struct accumulator_input *input,
                             const struct cell *cells, size_t count) {
    const int128_t *values = input->args[0]->i128;
    for (size_t i = 0; i < count; i++) {
        struct decimal_total *total = accumulator_state(self, cells[i]);
        total->count++;
        decimal_total_add(total, values[cells[i].row]);
    }
}

static void decimal_combine(void *into, const void *from) {
    struct decimal_total *total = into;
    const struct decimal_total *other = from;
    total->count += other->count;
    total->wraps += other->wraps;
    decimal_total_add(total, other->sum);
}

static void decimal_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    const struct decimal_total *total = accumulator_state(self, cell);
    if (!total->count) return;
    int128_t value = total->sum;
    bool fits = !total->wraps && decimal_fits(value, is_mean(self) ? DECIMAL_MAX_PRECISION : self->type->precision);
    if (fits && is_mean(self))
        fits = decimal_divide((struct decimal){value, self->args[0]->type->scale}, (struct decimal){total->count, 0},
                              self->type->precision, self->type->scale, &value);
    if (fits)
        column_set_i128(out, cell.row, value);
    else
        fail_overflow(self, cell, eval);
}

static const struct accumulator_kind total_kinds[] = {
    [LAYOUT_I64] = {sizeof(struct integer_total), .add = integer_add_rows, .combine = integer_combine,
                    .result = integer_result},
    [LAYOUT_F64] = {sizeof(struct real_total), .add = real_add_rows, .combine = real_combine, .result = real_result,
                    .from_integer = real_from_integer},
    [LAYOUT_I128] = {sizeof(struct decimal_total), .add = decimal_add_rows, .combine = decimal_combine,
                     .result = decimal_result},
};

bool bind_total(const struct aggregate_call *call, struct accumulator *out) {
    if (!numeric_argument(call, out, 0, true)) return false;
    const struct type *type = out->args[0]->type;
    if (type->id == TYPE_DECIMAL) {
        int digits = type->precision + (is_mean(out) ? 4 : 10), places = type->scale + (is_mean(out) ? 4 : 0);
        out->type =
            type_decimal(call->scope->arena, MIN(digits, DECIMAL_MAX_PRECISION), MIN(places, DECIMAL_MAX_PRECISION));
    } else if (type_is_interval(type)) {
        out->type = is_mean(out) ? type_of(type->id) : type;
    } else {
        /* Summing in the widest type lets a stored total outlive a column that widens. */
        if (!cast_argument(call, out, 0, type_is_integer(type) && !is_mean(out) ? TYPE_BIGINT : TYPE_DOUBLE))
            return false;
        out->type = is_mean(out) ? type_of(TYPE_DOUBLE) : out->args[0]->type;
    }
    out->kind = &total_kinds[out->type->layout];
    return true;
}
