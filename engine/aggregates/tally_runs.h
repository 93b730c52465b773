/*
 * Numbers and how often each was seen, for the exact percentiles of more than fit in an entry. They lie in a few sorted
 * runs, each a row of chunks, and runs of a size are merged. So adding numbers reads no older ones, and the number at a
 * position is found by a binary search in each run.
 */
#pragma once

#include "engine/aggregates/chunks.h"

/* It is part of the checkpoint's format. */
struct tally {
    int64_t rank;  /* As double_to_rank gives it. */
    int64_t count; /* Once sorted, it includes those of all lower ranks. It saturates. */
};

struct tallies {
    struct tally *items;
    size_t count;
};

/* `runs` is a blob of `struct chunks`, the largest first. These two may resize it. */
bool tally_runs_add(struct cell cell, struct blob_ref runs, struct tallies unsorted, const struct heap *heap);
/* Takes over the runs of `from`, which is in the same entry. */
bool tally_runs_take(struct cell cell, struct blob_ref runs, struct blob_ref from, const struct heap *heap);

/* Runs and further tallies, ready to be searched. It lies in the heap's scratch arena. */
struct distribution {
    struct searched_run *runs;
    size_t run_count;
    int64_t total;
    const struct heap *heap;
};

/* `runs` is the contents of such a blob. `searches` is about how many will follow. */
bool distribution_open(struct distribution *all, struct str runs, struct tallies unsorted, size_t searches,
                       const struct heap *heap);
/* The rank at `position` in sorted order, from 0, with repeats counted. */
bool distribution_rank_at(struct distribution *all, double position, int64_t *rank);
