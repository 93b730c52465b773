/*
 * Writes one batch's staged files, one for each partition, through a single descriptor. Small writes gather in
 * bounded memory, so that many partitions cost neither many descriptors nor an open for each write.
 */
#pragma once

#include "connectors/files/committer.h"
#include "core/base/name_index.h"

/* Zeroed but for `committer` and `header`, it is empty. */
struct staging {
    struct committer *committer;
    struct str header;
    struct commit_marker marker;

    struct name_index folders;
    struct staged_file **files; /* One for each of `folders`. */
    size_t buffered;            /* Bytes of memory in all their buffers. */
};

bool staging_append(struct staging *staging, struct str folder, struct str bytes, struct error *err);
/* Starts write-back of the files, and writes the committer's receipt if there are any. */
bool staging_finish(struct staging *staging, const char *extension, struct buffer *receipt, struct error *err);
/* Frees what it holds. The files stay. */
void staging_clear(struct staging *staging);
