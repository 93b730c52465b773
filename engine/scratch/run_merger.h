/* Merges sorted runs of records. */
#pragma once

#include "engine/scratch/scratch_file.h"

/* Records by the bytes of their keys. Each lasts until the next call. Embed it first. */
struct record_stream {
    bool (*next)(struct record_stream *stream, struct error *err);
    bool has_record;
    struct scratch_record record;
};

/* Zeroed, it is empty. Equal keys come in the order of `compare_tags`, if that is set, and then in that of the runs. */
struct run_merger {
    struct record_stream stream;
    int (*compare_tags)(const void *context, uint32_t left, uint32_t right);
    const void *context;

    struct scratch_cursor *cursors;
    size_t *heap; /* The numbers of the cursors that have a record. */
    size_t count, heap_count;
    struct buffer value;
};

/* Adds a run, before the first record is taken. */
bool run_merger_add(struct run_merger *merger, const struct scratch_file *file, int64_t start, int64_t end,
                    struct error *err);
/* Leaves it zeroed. */
void run_merger_free(struct run_merger *merger);
