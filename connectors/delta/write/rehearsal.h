/* For `weir test` and `weir preview`: the rules of the table that a sink's own options would create. */
#pragma once

#include "connectors/delta/write/target.h"

/* In `arena`, with a view of `rows`. NULL when the options create no table. */
const struct rehearsal *delta_rehearse(const struct delta_rows *rows, struct arena *arena, struct error *err);
