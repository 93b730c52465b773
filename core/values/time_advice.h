/* What to set so that a value which is no DATE or TIMESTAMP becomes the one that was meant. */
#pragma once

#include "core/values/value_read.h"

/* `path` names the column. `fallback`, which may be NULL, is for text that has no likely meaning as a time. */
const char *time_advice(struct arena *arena, const struct value_rules *rules, const char *path, const struct type *type,
                        struct str text, const char *fallback);

/*
 * For a value that does not fit: whether the user chose a time's type for it, and an option that is not set would say
 * which time it is. Such a value is rejected even where others are rescued, so that the advice is seen.
 */
bool time_needs_option(struct arena *arena, const struct value_rules *rules, const struct type *type, struct str text);
