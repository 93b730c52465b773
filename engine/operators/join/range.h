/*
 * Works out from a join's condition how far apart two rows can be and still match, so that a row is tested only against
 * the stored rows near it. Unlike bounds.h this follows no rule of Spark's and needs no watermark: it may be too wide,
 * but never too narrow.
 */
#pragma once

#include "engine/operators/join/join.h"

struct join_range {
    int columns[2];          /* Of each input, a time, a date or an integer. -1 if the condition has no range. */
    int64_t lowest, highest; /* Of the right column less the left. INT64_MIN and INT64_MAX for no bound. */

    /* Where the condition goes by the wall clock, the range is wider near a change of the clocks. */
    const struct time_zone *zone;
    int64_t wall_clock_steps; /* How many such changes may add up. */
    int64_t reach_us;         /* How far from a row's time the condition looks. */
};

struct join_range join_find_range(const struct join *join, const struct time_zone *zone);
/* What the filters straight after an inner join ask of its pairs. Call it once the plan is known. */
struct conditions join_later_filters(const struct op *op, struct arena *arena);

struct span_of_times {
    int64_t first, last;
};

/* The values of the other side's column that can match `time` on `side`. */
struct span_of_times join_range_around(const struct join_range *range, enum side side, int64_t time);
