/*
 * The `files` sinks, of any process, that write into a source's local folder. A batch's files appear one at a time, so
 * a look at the folder may find a part of it. Their commit markers (committer.h) tell when it may have.
 */
#pragma once

#include "connectors/files/warnings.h"
#include "core/base/name_index.h"

/* Zeroed but for `folder`, it is empty. */
struct publishers {
    const struct folder *folder;
    struct name_index places; /* The paths of the folders that hold their staging folders. */
    uint64_t markers;         /* A hash of them, as the look began. */
    bool was_publishing;      /* Then. */
    uint64_t ended_markers;   /* As the last look ended. */
    int batches;              /* That were seen to end since `partial_since_us`. */
    int64_t partial_since_us; /* On the steady clock: every look since has perhaps found a part; or 0. */
};

/* A hidden name was seen in the folder. */
void publishers_note(struct publishers *publishers, const char *name);
/* Around a reading of events, or a listing. */
void publishers_begin_look(struct publishers *publishers);
void publishers_end_look(struct publishers *publishers, struct warnings *warnings);
void publishers_close(struct publishers *publishers);
