/* The rules that a Delta table declares, in the metadata of its fields and in its properties. */
#pragma once

#include "connectors/delta/actions.h"

#include <jansson.h>

#define DELTA_IDENTITY_MARK "delta.identity.highWaterMark"

/* `json` is the schema that `type` was parsed from. In `arena`, with no view of the arguments. */
struct lake_rules delta_rules_read(const json_t *json, const struct type *type, struct string_map properties,
                                   struct arena *arena);
