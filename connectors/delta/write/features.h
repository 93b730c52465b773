/* Raises a protocol no further than a table's features need, so that as many other programs as possible can use it. */
#pragma once

#include "connectors/delta/actions.h"

/* Returns whether the protocol had to change. Its lists are then in `arena`. */
bool delta_require_features(struct delta_protocol *protocol, struct delta_names features, struct arena *arena);

/* Appends the name, unless the list has it. The list's old items are left as they are. */
void delta_names_add(struct delta_names *names, const char *name, struct arena *arena);
