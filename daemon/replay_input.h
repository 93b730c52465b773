/* The files that `weir replay` is given: records in the source's own format, or rows of `rejects` that hold some. */
#pragma once

#include "connectors/stand_ins/given.h"

/* Set the first three, and zero the rest. */
struct replay_input {
    struct arena *arena;
    const char *pipeline, *source; /* Their names, as rejects spell them. */

    struct gift gift;
    /* Rows of `rejects` that were left out. */
    size_t late, foreign, without_record;
    size_t past_source; /* Those that were taken though a step or a sink had rejected them, not the source. */
};

/* Each path is a file, or a folder of them. */
bool replay_input_read(struct replay_input *input, char *const *paths, size_t count, struct error *err);
