/* The first step of a merge round: finds the rows that its changes hit, and the changes that cannot replace theirs. */
#pragma once

#include "connectors/common/lake/round_job.h"

/* Of a file, of a part of one, or of a split's moved rows. Zero all but `job`. */
struct merge_search {
    struct round_job *job;
    bool has_keys;
    struct buffer hits;
};

/* A lake_rows_visitor for a merge_search. */
bool merge_search_rows(void *context, const struct batch *batch, int64_t first_row, struct arena *arena,
                       struct error *err);
/* Fills in the files. */
bool merge_search_files(struct round_job *job, struct merge_file *files, size_t file_count, struct error *err);
/* After all searches: refuses the changes that cannot be inserted either, and drops the hits of refused ones. */
void merge_search_end(struct round_job *job, struct merge_file *files, size_t file_count);
