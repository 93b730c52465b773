#pragma once

#include "engine/connector.h"

extern const struct sink_type postgres_sink;
extern const struct source_type postgres_table;
