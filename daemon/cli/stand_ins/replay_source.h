/* Sources that give what a user has handed over, in place of a pipeline's own, for `weir replay` and `weir test`. */
#pragma once

#include "engine/connector.h"

/* The replay input, as one batch. Its owner may change it between runs. */
struct replay_batch {
    struct replay_item *items;
    size_t count;
    bool taken; /* A batch has read it. A table gives it again in each run. */

    /* Optional: one for each item, which the checkpoint notes with the batch. */
    const char **fingerprints;
    bool once;       /* Items whose fingerprints it has already are removed. */
    size_t repeated; /* How many were. */
};

/* Decodes the replay input as `real` would its own input. For empty input, `real` is not opened and may be of any type.
 */
struct source *replay_source_bind(const struct connector_binding *binding, struct source *real,
                                  struct replay_batch *replay_batch);
/*
 * Reads each item as a JSON object of columns. Without `schema`, which is DDL, they are inferred. NULL after a
 * diagnostic.
 */
struct source *inline_rows_bind(const struct connector_binding *binding, struct snippet schema,
                                struct replay_batch *replay_batch);
