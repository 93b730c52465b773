/* For `weir preview`: the start of a source's first range. The source is never asked to save or release it. */
#pragma once

#include "engine/connector.h"

/* `*cut` is set when the source had more. */
struct source *sample_bind(const struct connector_binding *binding, struct source *real, bool *cut);
