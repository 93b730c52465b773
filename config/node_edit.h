/* New trees from old, for commands that run a variation of a pipeline file. Nothing that is passed in changes. */
#pragma once

#include "config/node.h"

/* An empty list or mapping. */
const struct node *node_new(struct arena *arena, enum node_kind kind, struct pos pos);
/* The text is not copied. */
const struct node *node_of_snippet(struct arena *arena, struct snippet text, struct pos pos);
/*
 * `map` with `value` under `key`, or for NULL without that key. A list takes a NULL key, and grows. Any other node is
 * given back as it is, for whoever reads it to diagnose.
 */
const struct node *node_with(struct arena *arena, const struct node *map, const char *key, const struct node *value);
const struct node *node_with_text(struct arena *arena, const struct node *map, const char *key, const char *text);
