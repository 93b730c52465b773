/* A stable sort of any number of records by the bytes of their keys, in an eighth of memory_limit. */
#pragma once

#include "engine/scratch/run_merger.h"

/* Zeroed but for `file.place`, it is empty. One thread uses it at a time. */
struct sorter {
    struct record_stream held; /* Gives the records if all of them are in memory. */
    struct buffer records, entries;
    size_t next_entry;

    struct scratch_file file;
    struct buffer run_ends; /* An int64_t for each sorted run in `file`. */
    struct run_merger merger;

    size_t count, bytes, longest_key; /* Of the records that were added. */
    size_t wanted;                    /* Unless it is 0, records beyond the first so many may be left out. */
    struct buffer cutoff;             /* Unless it is empty, enough records are no later than this key. */
};

bool sorter_add(struct sorter *sorter, struct scratch_record record, struct error *err);
/* After the last record. NULL on failure. */
struct record_stream *sorter_finish(struct sorter *sorter, struct error *err);
/* Leaves it empty. */
void sorter_clear(struct sorter *sorter);
