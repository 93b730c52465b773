/* Works out from a join's condition when a stored row can match nothing more, by Spark's rules. */
#pragma once

#include "engine/operators/join/join.h"

struct join_bounds {
    int time_columns[2];  /* Each input's event time, or -1. */
    int time_key;         /* The key that is an event time, or -1. With one, both sides are evicted by it. */
    bool ranged[2];       /* Otherwise: whether the condition bounds this side's time from below by the other's. */
    int64_t offset_us[2]; /* Then a row is evicted once its time <= the watermark + this. */
};

/* False after a diagnostic, which includes an outer or semi join whose rows could never be evicted. */
bool join_find_bounds(const struct step_binding *step, const struct join *join, struct join_bounds *bounds);

static inline bool join_evicts(const struct join_bounds *bounds, enum side side) {
    return bounds->time_key >= 0 || bounds->ranged[side];
}

/* For range.c too. A literal number, time or interval, in the unit that it is stored in. */
double literal_number(const struct expr *literal);
/* False unless `expr` is one of <, <=, > and >=. */
bool read_comparison(const struct expr *expr, const struct expr **greater, const struct expr **lesser,
                     bool *is_inclusive);
