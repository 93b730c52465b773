/* Tries a sink against its table before any row is written, and says which option is at fault. */
#pragma once

#include "connectors/delta/write/target.h"

/* After delta_target_fit has failed with `err`: the place of the option in the sink's `node` that causes it, or none.
 */
struct pos delta_blame_option(const struct delta_rows *rows, const struct delta_snapshot *snapshot,
                              const struct node *node, const struct error *err);

/* The warning, in `arena`, for an entry of `table_properties` that a table which exists lacks; or NULL. */
const char *delta_unset_property_warning(const struct delta_snapshot *snapshot, struct node_entry entry,
                                         struct arena *arena);
