/* The files that `weir replay` is given: records in the source's own format, or rows of `rejects` that hold some. */
#pragma once

#include "daemon/cli/stand_ins/replay_source.h"

/* The records for one batch. */
struct replay_group {
    const char *step; /* The step or sink that rejected them. NULL for the source. */
    struct replay_batch replay_batch;
    size_t further_rows; /* Rejected rows beyond the first of each record, as after `explode`. */
    bool has_files;      /* Whole files, which do not say how many rows were rejected. */
};

/* Set the first five, and zero the rest. */
struct replay_input {
    struct arena *arena;
    const char *pipeline, *source; /* Their names, as rejects spell them. */
    const char *step;              /* That whole files go to, or NULL for every branch. */
    bool once;                     /* What was replayed before is left out. */

    /* The first is the source's, and may be empty. */
    struct replay_group *groups;
    size_t group_count;
    /* Rows of `rejects` that were left out. */
    size_t late, foreign, without_record, cut;
};

/* Each path is a file, or a folder of them. */
bool replay_input_read(struct replay_input *input, char *const *paths, size_t count, struct error *err);
