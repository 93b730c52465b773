/* Adds to a row's rescued data. */
#pragma once

#include "core/base/buffer.h"

/* Starts a member of a rescued object in `out`, with the brace or comma before it. */
void rescued_append_key(struct buffer *out, struct str name);

/*
 * The JSON object `existing`, which may be empty for none, with the members of the object `added`. Objects under one
 * key are joined, and any other member whose key is taken gets `_` after it. Text that is no object is kept under the
 * key "".
 */
struct str rescued_json_add(struct arena *arena, struct str existing, struct str added);
