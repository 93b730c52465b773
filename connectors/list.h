/* Every source, table and sink that this build has. */
#pragma once

#include "engine/connector.h"

extern const struct connector_list all_connectors;
