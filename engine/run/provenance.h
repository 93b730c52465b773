/* Reads what provenance_append wrote. */
#pragma once

#include "engine/refusals.h"

/* The origin of row `index`, as one whose only slot is 0, or NULL. Its texts are views of `provenance`. */
const struct origin *provenance_origin(struct arena *arena, struct str provenance, uint32_t index);
