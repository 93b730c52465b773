/* Prints each batch on standard output. */
#pragma once

#include "engine/connector.h"

extern const struct sink_type console_sink;
