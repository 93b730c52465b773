/* Which files a commit or a snapshot gives to a source. After a failure nothing was added. */
#pragma once

#include "connectors/delta/read/scan.h"
#include "connectors/delta/snapshot.h"

struct delta_rules {
    bool skip_change_commits, ignore_deletes, change_feed;
};

struct delta_changes {
    struct delta_rules rules;
    const struct delta_snapshot *snapshot; /* At the version in question. */
    const struct lake_schema *rows_view, *changes_view;
    struct delta_inputs *inputs;
};

bool delta_changes_of_snapshot(const struct delta_changes *changes, struct error *err);
/* `*skipped` says that the rules have skipped a commit that deletes or updates rows. */
bool delta_changes_of_commit(const struct delta_changes *changes, const struct delta_commit *commit, bool *skipped,
                             struct error *err);
