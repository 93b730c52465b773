#include "engine/operators/steps.h"

const struct step_type *const all_steps[] = {
    &filter_step,    &select_step,    &set_step,         &drop_step, &rename_step, &union_step, &expect_step,
    &watermark_step, &aggregate_step, &deduplicate_step, &join_step, &sort_step,   &call_step,  NULL,
};
