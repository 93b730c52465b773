/* What the files of this folder share: the `bind` of each family of functions, and checks of their arguments. */
#pragma once

#include "engine/aggregates/functions.h"

#include <math.h>

typedef bool aggregate_bind(const struct aggregate_call *call, struct accumulator *out);

/* sums.c */
enum total_variant { TOTAL_MEAN = 1, TOTAL_LENIENT = 2 /* An overflow gives null. */ };
aggregate_bind bind_count, bind_count_if, bind_total;

/* moments.c */
enum spread_variant { SPREAD_SAMPLE = 1, SPREAD_ROOT = 2 };
/* These start above the flags of enum spread_variant, since one `bind` takes both. */
enum moment_variant { COVARIANCE_POPULATION = 4, COVARIANCE_SAMPLE, CORRELATION, SKEWNESS, KURTOSIS };
aggregate_bind bind_moments;

/* bits.c. The variant is the operator's character. */
aggregate_bind bind_combined_bits;

/* picks.c */
enum pick_variant { PICK_LOWEST = -1, PICK_HIGHEST = 1 };
aggregate_bind bind_extreme, bind_boolean_extreme, bind_extreme_by, bind_first_or_last;

/* arrays.c and tallies.c */
aggregate_bind bind_collect_list, bind_collect_set, bind_percentile, bind_median, bind_mode;

/* collection.c, tallies.c and quantile_sketch.c */
accumulator_release collection_release, percentile_release, quantile_sketch_release;

/* distinct_sketch.c and quantile_sketch.c */
aggregate_bind bind_approx_count_distinct, bind_approx_percentile;

/* Says that argument `index` is not `wanted` ("a number"), and returns false. */
bool wrong_argument(const struct aggregate_call *call, const struct accumulator *out, size_t index, const char *wanted);
bool cast_argument(const struct aggregate_call *call, struct accumulator *out, size_t index, enum type_id id);
bool boolean_argument(const struct aggregate_call *call, struct accumulator *out, size_t index);
/* Accepts a number as it is, and text or a bare NULL as DOUBLE. With `intervals`, it accepts those too. */
bool numeric_argument(const struct aggregate_call *call, struct accumulator *out, size_t index, bool intervals);
/* The value of an argument that must be a constant and not null, cast to `type`; or NULL after an error. */
const struct column *constant_argument(const struct aggregate_call *call, const struct accumulator *out, size_t index,
                                       const struct type *type, const char *what);

/* The second argument of the percentile functions: one fraction, or an array of them that gives an array. */
struct fractions {
    const double *values;
    uint32_t count;
    bool is_array;
};
bool fractions_argument(const struct aggregate_call *call, const struct accumulator *out, struct fractions *fractions);
/* Where the results for one row go: returns the column, and the first of `fractions->count` slots in `*slot`. */
struct column *fractions_output(const struct fractions *fractions, struct arena *arena, struct column *out,
                                uint32_t *slot);

/* column_compare for two encoded values. */
int compare_encoded(const struct type *type, struct str a, struct str b);
/* Decodes a value from bytes that may change afterwards. */
void decode_copy(struct arena *arena, struct str encoded, struct column *out, uint32_t row);

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

#define NAN_RANK (INT64_MAX - 1)

/*
 * An integer that sorts as the double does, with NaN above all and -0.0 just before 0.0. It is never INT64_MIN or
 * INT64_MAX.
 */
static inline int64_t double_to_rank(double value) {
    if (isnan(value)) return NAN_RANK;
    int64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

static inline double double_from_rank(int64_t rank) {
    if (rank == NAN_RANK) return NAN;
    int64_t bits = rank < 0 ? rank ^ INT64_MAX : rank;
    double value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

/* Sets a numeric slot from its rank: double_to_rank of a floating-point value, or else the integer itself. */
static inline void column_set_rank(struct column *out, uint32_t row, int128_t rank) {
    if (out->type->layout == LAYOUT_I128)
        column_set_i128(out, row, rank);
    else if (out->type->layout == LAYOUT_F64)
        column_set_f64(out, row, double_from_rank((int64_t)rank));
    else
        column_set_i64(out, row, (int64_t)rank);
}

/* A state entry's value is aligned to 8 bytes only. */
typedef int128_t stored_i128 __attribute__((aligned(8)));
