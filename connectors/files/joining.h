/*
 * Joins the small files of the rejects folder once there are many, so that a trickle of bad rows leaves few. A file
 * never changes: the joined one gets a new name, and its parts are then deleted.
 */
#pragma once

#include "connectors/files/committer.h"

/* Zeroed but for `committer` at each start. */
struct joining {
    const struct committer *committer;
    size_t batches_left; /* Until the folder can have enough small files. */
};

/* Completes a join that a crash has cut short. */
bool joining_recover(const struct committer *committer, struct error *err);
/* After a batch has added its file. A failure is a warning. */
void joining_after_batch(struct joining *joining);
