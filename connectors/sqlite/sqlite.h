#pragma once

#include "engine/connector.h"

extern const struct sink_type sqlite_sink;
extern const struct source_type sqlite_table;
