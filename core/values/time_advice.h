/* What to set so that a value which is no DATE or TIMESTAMP becomes the one that was meant. */
#pragma once

#include "core/values/value_read.h"

/* `path` names the column. `fallback`, which may be NULL, is for text that has no likely meaning as a time. */
const char *time_advice(struct arena *arena, const struct value_rules *rules, const char *path, const struct type *type,
                        struct str text, const char *fallback);

/*
 * For a value that does not fit its column: whether the column was declared as a date or time, and setting an option
 * such as timestamp_format would read the value. Such a value is rejected even where others are rescued, so that the
 * user sees the advice.
 */
bool time_needs_option(struct arena *arena, const struct value_rules *rules, const struct type *type, struct str text);
