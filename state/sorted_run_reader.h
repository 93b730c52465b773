/* Reads several sorted runs as one, in key order, holding one block of each. Private to state/. */
#pragma once

#include "state/sorted_run.h"

enum read_mode {
    READ_LIVE,
    READ_AND_DELETE, /* Deletes each segment once it is read, so that a merge reuses the space. */
    READ_DUE,        /* Only records at or below the bound, which a newer record that is not due may have replaced. */
};

struct sorted_run_cursor;

struct sorted_run_reader {
    enum read_mode mode;
    int64_t bound_us;
    struct sorted_run_cursor *cursors;
    size_t count;
    const struct record *record; /* The newest live version or tombstone of the next key, or NULL at the end. */
    size_t source;               /* Which of the runs holds it. */
};

/* `runs` go from oldest to newest. */
struct sorted_run_reader sorted_run_reader_start(struct sorted_run *const *runs, size_t count, enum read_mode mode,
                                                 int64_t bound_us);
/* Moves to the first or next record. */
bool sorted_run_reader_next(struct sorted_run_reader *reader, struct error *err);
void sorted_run_reader_free(struct sorted_run_reader *reader);
#define AUTO_READER CLEANUP(sorted_run_reader_free)
