/* Adds to a row's rescued data. */
#pragma once

#include "core/base/arena.h"
#include "core/base/str.h"

/*
 * The JSON object `existing`, which may be empty for none, with `members` too. Objects under one key are joined, and
 * any other member whose key is taken gets `_` after it. Text that is no object is kept under the key "".
 */
struct str rescued_json_add(struct arena *arena, struct str existing, struct str members);
