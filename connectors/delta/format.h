/* Delta's log as the format of a lake table. */
#pragma once

#include "connectors/common/lake/table.h"

extern const struct lake_format delta_format;
