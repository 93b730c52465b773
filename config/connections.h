/* Named sets of connector options, from a pipeline file and the files that it includes. */
#pragma once

#include "config/options.h"

struct connections {
    struct node_entry *entries;
    size_t count;
    bool incomplete; /* An included file could not be read, so do not report unknown names. */
};

/* `own` is the pipeline's `connections`, or NULL. `include` names files beside it that hold more. */
struct connections connections_read(const struct node *own, struct snippet_list include, struct arena *arena,
                                    struct diagnostics *diagnostics);

/*
 * Returns a copy of `connectors`, which maps names to options and may be NULL. A connector that names a `connection`
 * gets that connection's options too. The connector's own options win, key by key where both give a mapping.
 */
const struct node *connections_apply(const struct connections *connections, const struct node *connectors,
                                     struct arena *arena, struct diagnostics *diagnostics);
