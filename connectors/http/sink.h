#pragma once

#include "engine/connector.h"

extern const struct sink_type http_sink;
