/* Delta's schema JSON as weir's types. */
#pragma once

#include "connectors/delta/actions.h"

/* In `arena`, with no view of `metadata`. NULL, with an ERR_FATAL, when it is damaged or has a type that we lack. */
const struct lake_schema *delta_schema_parse(const struct delta_protocol *protocol,
                                             const struct delta_metadata *metadata, struct arena *arena,
                                             struct error *err);
