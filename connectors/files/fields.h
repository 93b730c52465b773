/* The shape of the source's values in the checkpoint: a fixed number of varints, then bytes. */
#pragma once

#include "state/kv.h"

void fields_append(struct buffer *out, const uint64_t *fields, size_t count);
/* Takes `count` fields off the front of `*value`. `key` names the record in the error. */
bool fields_take(struct str key, struct str *value, uint64_t *fields, size_t count, struct error *err);
