#pragma once

#include "engine/connector.h"

extern const struct sink_type delta_sink;
