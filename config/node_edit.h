/* New trees from old, for commands that run a variation of a pipeline file. Nothing that is passed in changes. */
#pragma once

#include "config/node.h"

/* An empty list or mapping. */
const struct node *node_new(struct arena *arena, enum node_kind kind, struct pos pos);
/* The text is not copied. */
const struct node *node_of_snippet(struct arena *arena, struct snippet text, struct pos pos);
/*
 * A copy of `map` with `value` under `key`; a NULL value removes the key. For a list, `key` is NULL and the value is
 * appended. Any other node is returned as it is, for whoever reads it to diagnose.
 */
const struct node *node_with(struct arena *arena, const struct node *map, const char *key, const struct node *value);
const struct node *node_with_text(struct arena *arena, const struct node *map, const char *key, const char *text);
