/*
 * A twin is an inferred column whose name another column has too: `*, a + b AS total` gives one when the data gains a
 * `total`. No sink takes both, so the inferred one is rescued.
 */
#pragma once

#include "engine/rescue/rescue.h"

struct twins {
    const struct type *given; /* The schema with its twins. */
    const bool *is_left_out;  /* For each of `given`. */
    struct rescuer *rescuer;
    const struct fit *fit;
};

/* Takes the twins out of binding->schema. NULL if it has none. */
struct twins *twins_bind(struct connector_binding *binding);
/* Turns `flags`, one for each column that is left, into one for each column of `given`. `flags` may be NULL. */
const bool *twins_spread(const struct twins *twins, struct arena *arena, const bool *flags);
