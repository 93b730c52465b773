/* Every step that a pipeline file can name. */
#pragma once

#include "engine/step.h"

/* In the order of the reference. It ends with NULL. */
extern const struct step_type *const all_steps[];

extern const struct step_type filter_step, select_step, set_step, drop_step, rename_step, union_step, expect_step,
    watermark_step, aggregate_step, deduplicate_step, join_step, sort_step, call_step;

/* The condition of an operator that is a filter; otherwise NULL. */
const struct expr *filter_condition(const struct op *op);
bool is_projection(const struct op *op);
