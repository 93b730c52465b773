#pragma once

#include "engine/op.h"

/* At bind time: `limit` passes only its first `most` rows. If they come from a sort, that then keeps no others. */
void sort_note_limit(const struct op *limit, int64_t most);
