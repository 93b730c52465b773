/*
 * One attempt to merge a batch's changes into one version of a table. Each round picks the files that may hold its keys
 * (key_ranges.c), finds the rows in them, and rewrites the files in which one changes (merge_round.c).
 */
#pragma once

#include "connectors/common/merge/merge.h"
#include "connectors/delta/write/definition.h"
#include "connectors/delta/write/transaction.h"

struct merging;

/* It keeps no view of `snapshot` or `definition`. */
struct merging *merging_new(const struct delta_snapshot *snapshot, const struct delta_definition *definition,
                            const struct time_zone *zone, const struct connector_context *context);
void merging_free(struct merging *merging);

/* Once: writes the new files. `changes` is the receipt of merge_stage. */
bool merging_run(struct merging *merging, const struct spool *spool, struct commit_marker marker, struct str changes,
                 struct error *err);
/* Adds the commit's actions, and gives the operation its name and metrics, which live in the actions' arena. */
void merging_describe(const struct merging *merging, struct delta_operation *operation, struct delta_actions *actions);
/* Whether the result still holds after `news`, the actions that other writers have committed since. */
bool merging_survives(struct merging *merging, const struct delta_actions *news);
/* Deletes the new files. No commit may name them. */
void merging_discard(const struct merging *merging);
