/*
 * Deletes or archives the files of committed batches. A file's job commits with its batch, and then has three steps:
 *
 *   1. The file is renamed to a hidden name of its own, and checked there, so a new file of that name is safe.
 *   2. Its record is forgotten, durably, so whatever has that name from now on is new.
 *   3. The hidden file is deleted or moved, and the job with it.
 *
 * Each may be done again after a crash. The key is "r/" and the hidden name; the value is the file's size, time and
 * inode as varints, then its name. It is part of the checkpoint's format.
 */
#pragma once

#include "connectors/files/folder.h"

enum after_read_action { AFTER_READ_KEEP, AFTER_READ_DELETE, AFTER_READ_ARCHIVE };

struct after_read {
    enum after_read_action action;
    const char *archive;
    const char *source_name;
    const struct folder *folder;

    const struct connector_context *context;
    struct arena *arena;
    struct removal *jobs; /* Those of the last batch. */
    size_t count;
    int64_t retry_us; /* On the steady clock: when the stored jobs are next read. */
};

/* Reads the option `after_read`. False after a diagnostic. */
bool after_read_bind(struct after_read *after, const struct folder *folder, const struct connector_binding *binding);
bool after_read_open(struct after_read *after, const struct connector_context *context, struct error *err);
void after_read_close(struct after_read *after);

/* For `save`: the file was read whole, with this stamp. */
bool after_read_note(struct after_read *after, const char *name, struct stamp stamp, struct error *err);
/* For `release`, and for `plan`, so that a file that could not be removed is tried again in time. */
bool after_read_run(struct after_read *after, struct error *err);
