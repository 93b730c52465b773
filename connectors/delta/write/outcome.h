/*
 * What a staged batch does to the table as it is now: the actions of its commit. Files that it had to write for that,
 * by a merge or by restaging, are kept from an attempt that lost its race, since the next may be able to use them.
 */
#pragma once

#include "connectors/common/lake/merge.h"
#include "connectors/delta/write/receipt.h"

/* Zeroed but for the first members. */
struct batch_outcome {
    const struct delta_snapshot *snapshot;
    const struct time_zone *zone;
    const struct spool *spool;
    struct commit_marker marker;
    struct arena *arena;
    struct delta_receipt receipt;

    bool is_made;
    struct delta_definition definition;
    struct lake_merge *merge;
    bool is_restaged;
    struct lake_files restaged; /* In place of the receipt's. */
};

/* Unless it is made already. */
bool outcome_make(struct batch_outcome *outcome, struct error *err);
/* Those that its commit adds. */
const struct lake_files *outcome_files(const struct batch_outcome *outcome);
/* Adds all but the commit marker, and the removals of complete mode. */
void outcome_add_actions(const struct batch_outcome *outcome, struct delta_actions *actions);
/* Whether what other writers have committed since makes it void. */
bool outcome_conflicts(const struct batch_outcome *outcome, const struct delta_actions *concurrent);
/* Deletes the files that it wrote, which no commit may name. It can then be made again. */
void outcome_abandon(struct batch_outcome *outcome);
/* Once it is committed, the staged files that it replaced are deleted. */
void outcome_free(struct batch_outcome *outcome, bool is_committed);
