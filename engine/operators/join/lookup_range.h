/*
 * Reads a join's condition as an interval for each row, such that a pair can match only if its two intervals meet. An
 * interval may be too wide, but never too narrow, and the condition is still tested on the pairs that remain.
 */
#pragma once

#include "engine/operators/join/join.h"
#include "engine/operators/join/lookup_intervals.h"

struct lookup_range;

/* NULL if the condition has no range. */
const struct lookup_range *lookup_range_find(const struct step_binding *step, const struct join *join,
                                             enum side table_side);
/*
 * For each slot of a batch of that side; those of `rows` are set. It rejects nothing: a row for which a bound fails
 * meets all others, so that the test of the condition finds the failure.
 */
struct interval *lookup_range_intervals(const struct lookup_range *range, enum side side, struct piece *piece,
                                        const struct batch *batch, struct selection rows);
