/* For `weir explain`: how a sink sets its table up and looks after it. */
#pragma once

#include "connectors/delta/write/upkeep.h"

/* `snapshot` is NULL when the table cannot be looked at. */
void delta_explain(const struct delta_requirements *required, struct upkeep_wishes wishes,
                   const struct delta_snapshot *snapshot, struct sink_facts *facts);
