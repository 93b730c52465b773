/*
 * The order in which a key's changes are tried once the target has refused its winning change. Whole changes and
 * deletes come first, from the newest down, until one is not refused. The partial changes after that one follow from
 * the oldest up, each by itself, so that a bad value takes no other change with it.
 */
#pragma once

#include "connectors/common/merge/change.h"
#include "connectors/common/merge/staged.h"

/* One key's changes, oldest first. */
struct fallback {
    const struct change *first, *at, *end;
    bool has_base; /* The caller sets it once a change was not refused. */
};

/* Sorts `changes`, and returns a fallback for each of their keys. */
struct fallback *fallbacks_of(struct arena *arena, const struct staged_merge *staged, struct change *changes,
                              size_t count, size_t *key_count);
/* NULL when no change is left to try. */
const struct change *fallback_next(struct fallback *fallback);
