#pragma once

#include "engine/connector.h"

extern const struct sink_type memory_sink;
