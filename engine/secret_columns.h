/*
 * Keeps the values of columns that are computed from a secret out of messages, rejects and `inspect`. Such a column's
 * field is marked `from_secret`; expr_field marks it, and a step that passes a field on keeps its mark.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/data/batch.h"

/* For a message from outside, which may quote a value in any form. */
#define WITHHELD_REASON "the reason is not shown, since it may quote a value that is computed from a secret"

/* Whether one of its fields is marked, or one of theirs. */
bool schema_has_secrets(const struct type *schema);
/*
 * A JSON object with "***" for the value of each marked field of `schema`, and of each key that is no field of it.
 * It is `json` itself when no field is marked, and otherwise in `arena`.
 */
struct str json_hide_secrets(struct arena *arena, struct str json, const struct type *schema);
/* `message` with "***" for the text of each of the row's marked columns. */
const char *message_hide_secrets(struct arena *arena, const char *message, const struct batch *batch, uint32_t row);
