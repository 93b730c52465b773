/* Numbered rows at a steady rate, for trying a pipeline out. */
#pragma once

#include "engine/connector.h"

extern const struct source_type rate_source;
