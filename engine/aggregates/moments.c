/* Variance, covariance, correlation, skewness and kurtosis, from sums of powers of the distances to a running mean. */
#include "engine/aggregates/families.h"

/* ---- stddev and variance, by Welford's method, which does not cancel large terms ---- */

struct spread {
    double count, mean, squares; /* `squares` sums the squared distances from the mean. */
};

static void spread_add_rows(const struct accumulator *self, const struct accumulator_input *input,
                            const struct cell *cells, size_t count) {
    const double *values = input->args[0]->f64;
    for (size_t i = 0; i < count; i++) {
        struct spread *spread = accumulator_state(self, cells[i]);
        double distance = values[cells[i].row] - spread->mean;
        double shift = distance / ++spread->count;
        spread->mean += shift;
        spread->squares += distance * (distance - shift);
    }
}

static void spread_combine(void *into, const void *from) {
    struct spread *spread = into;
    const struct spread *other = from;
    if (spread->count == 0) {
        *spread = *other;
    } else if (other->count != 0) {
        double distance = other->mean - spread->mean;
        double shift = distance / (spread->count + other->count);
        spread->mean += shift * other->count;
        spread->squares += other->squares + distance * shift * spread->count * other->count;
        spread->count += other->count;
    }
}

static void spread_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    (void)eval;
    const struct spread *spread = accumulator_state(self, cell);
    double freedom = spread->count - (self->variant & SPREAD_SAMPLE ? 1 : 0);
    if (freedom <= 0) return;
    double variance = spread->squares / freedom;
    column_set_f64(out, cell.row, self->variant & SPREAD_ROOT ? sqrt(variance) : variance);
}

/* ---- covariance and correlation ---- */

struct relation_sums {
    double count, mean_x, mean_y, xy, xx, yy;
};

static void relation_add(struct relation_sums *sums, struct relation_sums other) {
    double count = sums->count + other.count;
    double dx = other.mean_x - sums->mean_x, dy = other.mean_y - sums->mean_y;
    double pairs = sums->count * other.count / count;
    sums->xy += other.xy + dx * pairs * dy;
    sums->xx += other.xx + dx * pairs * dx;
    sums->yy += other.yy + dy * pairs * dy;
    sums->mean_x += dx / count * other.count;
    sums->mean_y += dy / count * other.count;
    sums->count = count;
}

static void relation_add_rows(const struct accumulator *self, const struct accumulator_input *input,
                              const struct cell *cells, size_t count) {
    const double *x = input->args[0]->f64, *y = input->args[1]->f64;
    for (size_t i = 0; i < count; i++)
        relation_add(accumulator_state(self, cells[i]), (struct relation_sums){1, x[cells[i].row], y[cells[i].row]});
}

static void relation_combine(void *into, const void *from) {
    const struct relation_sums *other = from;
    if (other->count != 0) relation_add(into, *other);
}

static void relation_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    const struct relation_sums *sums = accumulator_state(self, cell);
    double divisor = sums->count - (self->variant == COVARIANCE_POPULATION ? 0 : 1);
    if (divisor <= 0) return;
    if (self->variant == CORRELATION) divisor = sqrt(sums->xx * sums->yy);
    if (divisor == 0)
        eval_fail(eval, cell.row,
                  "%s divides by zero, since an argument never varies in this group; "
                  "try_divide(covar_pop(x, y), stddev_pop(x) * stddev_pop(y)) gives null instead",
                  self->label);
    else
        column_set_f64(out, cell.row, sums->xy / divisor);
}

/* ---- skewness and kurtosis ---- */

struct shape_sums {
    double count, mean, squares, cubes, fourths;
};

/* Pébay's formulas for the union of two samples. */
static void shape_add(struct shape_sums *sums, struct shape_sums b) {
    struct shape_sums a = *sums;
    double count = a.count + b.count, distance = b.mean - a.mean, step = distance / count;
    double spread = distance * (step * a.count * b.count);
    sums->count = count;
    sums->mean += step * b.count;
    sums->squares += b.squares + spread;
    sums->cubes +=
        b.cubes + spread * step * (a.count - b.count) + 3 * step * (a.count * b.squares - b.count * a.squares);
    sums->fourths += b.fourths + spread * step * step * (a.count * a.count - a.count * b.count + b.count * b.count) +
                     6 * step * (step * (a.count * a.count * b.squares + b.count * b.count * a.squares)) +
                     4 * step * (a.count * b.cubes - b.count * a.cubes);
}

static void shape_add_rows(const struct accumulator *self, const struct accumulator_input *input,
                           const struct cell *cells, size_t count) {
    for (size_t i = 0; i < count; i++)
        shape_add(accumulator_state(self, cells[i]), (struct shape_sums){1, input->args[0]->f64[cells[i].row]});
}

static void shape_combine(void *into, const void *from) {
    const struct shape_sums *other = from;
    if (other->count != 0) shape_add(into, *other);
}

static void shape_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    (void)eval;
    const struct shape_sums *sums = accumulator_state(self, cell);
    double squared = sums->squares * sums->squares;
    if (sums->squares == 0) return;
    column_set_f64(out, cell.row,
                   self->variant == SKEWNESS ? sqrt(sums->count) * sums->cubes / sqrt(squared * sums->squares)
                                             : sums->count * sums->fourths / squared - 3);
}

static const struct accumulator_kind spread_kind = {sizeof(struct spread), .add = spread_add_rows,
                                                    .combine = spread_combine, .result = spread_result};
static const struct accumulator_kind relation_kind = {sizeof(struct relation_sums), .add = relation_add_rows,
                                                      .combine = relation_combine, .result = relation_result};
static const struct accumulator_kind shape_kind = {sizeof(struct shape_sums), .add = shape_add_rows,
                                                   .combine = shape_combine, .result = shape_result};

bool bind_moments(const struct aggregate_call *call, struct accumulator *out) {
    out->kind = out->arg_count == 2 ? &relation_kind : out->variant >= SKEWNESS ? &shape_kind : &spread_kind;
    out->type = type_of(TYPE_DOUBLE);
    for (size_t i = 0; i < out->arg_count; i++)
        if (!numeric_argument(call, out, i, false) || !cast_argument(call, out, i, TYPE_DOUBLE)) return false;
    return true;
}
