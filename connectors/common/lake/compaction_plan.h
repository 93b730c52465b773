/* Which files a compaction rewrites, and which of them together. */
#pragma once

#include "connectors/common/lake/compaction.h"
#include "connectors/common/lake/rewrite.h"

struct lake_job {
    struct lake_bin bin;
    size_t clustered_files; /* The number of files to cluster its rows into, or 0 if they keep their order. */
};

struct lake_jobs {
    struct lake_job *items;
    size_t count;
};

/* Adds to `jobs`, in `arena`. Their files have no statistics. */
bool lake_plan_compaction(const struct lake_reading *table, int64_t version, const struct lake_compaction *compaction,
                          struct arena *arena, struct lake_jobs *jobs, struct error *err);
