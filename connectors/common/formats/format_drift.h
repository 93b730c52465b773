/* What files, messages or lines in some format take of a stream whose schema follows its data. */
#pragma once

#include "connectors/common/formats/format.h"
#include "engine/rescue/rescue.h"

/* For target_columns. */
struct holding format_holding(const struct rescuer *rescuer, enum format_id format);

/*
 * Narrows binding->schema to what the format can have, and returns what fits rows to that, or NULL if they need
 * nothing. `rescuer` may be NULL, as may `is_partition`, which marks the columns that are written elsewhere.
 */
const struct fit *format_follow_drift(const struct rescuer *rescuer, enum format_id format, const bool *is_partition,
                                      struct connector_binding *binding);
