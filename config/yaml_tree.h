/* Turns libyaml's events into nodes, within limits. It resolves aliases and `<<`, and leaves variables alone. */
#pragma once

#include "config/node.h"
#include "config/source_text.h"

/* A node while the file is loaded. Aliases share it, so it remembers what was done to it. */
struct draft {
    struct node node;
    size_t weight;     /* Nodes and scalar bytes in it, with aliases written out. */
    int height;        /* Levels of nesting in it, likewise. */
    size_t start, end; /* A scalar's bytes in the file. */
    bool expanded;
};

/* Every node of the tree is a draft, which the loader may still change. */
static inline struct draft *draft_of(const struct node *node) { return (struct draft *)node; }

/* NULL when the text is no single YAML document. Other errors leave a tree, so that checking can go on. */
struct node *yaml_tree_read(const struct source_text *source, struct arena *arena, struct diagnostics *diagnostics);
