/* What each commit that the log still has did to its table. */
#pragma once

#include "connectors/delta/log.h"

/* It lasts for the visit. */
struct delta_event {
    int64_t version, time_us;
    const char *operation, *engine; /* NULL when the commit does not say. */
    int64_t files_added, files_removed;
    struct str info; /* The commit's `commitInfo`, a JSON object; empty without one. */
};

/* Visits the newest `limit` commits, newest first. */
bool delta_history(struct storage *storage, int64_t limit, void (*visit)(const struct delta_event *event),
                   struct error *err);
