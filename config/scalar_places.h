/* libyaml says only where a scalar starts and ends. This finds where each byte of its value was written. */
#pragma once

#include "config/source_text.h"

#include <yaml.h>

/* `start` and `end` are the event's marks as byte offsets. Fills offsets[0..length], the last for the value's end. */
void find_scalar_offsets(const struct source_text *source, const yaml_event_t *scalar, size_t start, size_t end,
                         size_t *offsets);

/* Steps over the anchors, tags and comments that stand before a node. */
size_t skip_node_properties(const struct source_text *source, size_t start, size_t end);
