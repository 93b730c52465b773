/* Delta's DELETE, as one commit beside any other writers. */
#pragma once

#include "connectors/delta/snapshot.h"
#include "core/os/pool.h"
#include "core/time/time_zone.h"

struct delta_deletion {
    const char *condition; /* SQL. */
    const struct time_zone *zone;
    struct pool *pool;
    bool is_dry_run;      /* It only counts the rows. */
    int64_t rows_deleted; /* Set by the call. */
    bool has_committed;   /* Likewise. Without a matching row it makes no commit. */
};

/* It moves the snapshot on. The rows are those that match in the version just before the commit. */
bool delta_delete(struct delta_snapshot *snapshot, struct delta_deletion *request, struct error *err);
