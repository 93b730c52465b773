/*
 * Commits a sink's files through its staging folder, `.weir/<checkpoint id>-<hash of the sink's id>/`, which holds the
 * staged files and the commit marker. No other sink touches that folder, so any number may share the output folder.
 *
 * Publishing writes the batch's marker to `publishing`, renames the files into place, and renames `publishing` to
 * `published`. The marker comes first so that no file is ever visible that the marker does not cover.
 *
 * A receipt is the files' extension and then, for each file, its subfolder; each ends with a NUL.
 */
#pragma once

#include "connectors/common/storage/storage.h"
#include "engine/connector.h"

#define COMMITTER_FOLDER ".weir"
#define MARKER_PUBLISHING "publishing"
#define MARKER_PUBLISHED "published"

struct committer {
    /* Set by the owner before committer_open. */
    const char *root;
    bool disposable; /* For rejects: private, made when needed, without a marker, and the user may delete any of it. */

    const struct connector_context *context;
    struct storage *storage; /* Of local paths: the lock and the marker need STORE_POSIX, the files STORE_RENAMES. */
    char *folder;
    int lock_fd;
    atomic_bool has_marker;
};

bool committer_open(struct committer *committer, const struct connector_context *context,
                    const struct sink_recovery *recovery, struct error *err);
void committer_close(struct committer *committer);

/* Creates the staged file `number` of a batch. The caller frees `*upload`, also after a failure. */
bool committer_create(struct committer *committer, struct commit_marker marker, size_t number,
                      struct storage_upload **upload, struct error *err);
/* Makes the staged files of a receipt durable. */
bool committer_sync(const struct committer *committer, struct commit_marker marker, struct str receipt,
                    struct error *err);
/* `*files` is how many the batch has. */
bool committer_publish(struct committer *committer, struct commit_marker marker, struct str receipt, int64_t *files,
                       struct error *err);
