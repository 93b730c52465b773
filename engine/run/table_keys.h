/*
 * A version of a table in which a join key is null in every row would match nothing, and no reject would say so. Keys
 * are watched as the table is read, since a filter or a union on the way to the join would hide that.
 */
#pragma once

#include "engine/plan/plan.h"
#include "engine/table_parts.h"

struct table_keys {
    const struct scan *scan;
    const struct expr **exprs; /* Over the table's own columns. */
    size_t count;
    struct table_parts *parts; /* Set before a version is read. Each part remembers what was seen in it. */
};

/* Also sets the source's `is_key`. */
struct table_keys *table_keys_find(struct scan *scan, struct arena *arena);
/* Any thread. */
void table_keys_note(struct table_keys *keys, const struct piece *piece, const struct batch *batch);
/* After it. Fails with ERR_DATA. */
bool table_keys_check(const struct table_keys *keys, struct error *err);
