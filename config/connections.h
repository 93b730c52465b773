/* Named sets of connector options, from a pipeline file and the files that it includes. */
#pragma once

#include "config/options.h"

struct connections {
    struct node_entry *entries;
    size_t count;
    bool incomplete; /* A file could not be read, so a name that is missing here is no news. */
};

/* `own` is the pipeline's `connections`, or NULL. `include` names files beside it that hold more. */
struct connections connections_read(const struct node *own, struct snippet_list include, struct arena *arena,
                                    struct diagnostics *diagnostics);

/*
 * A copy of `connectors`, a mapping of names to options or NULL, in which each that names a `connection` also has that
 * one's options. Its own win, key by key where both give a mapping.
 */
const struct node *connections_apply(const struct connections *connections, const struct node *connectors,
                                     struct arena *arena, struct diagnostics *diagnostics);
