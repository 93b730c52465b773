/*
 * The order of finite pipelines: each runs after those whose output it reads, so that one run carries a row all the
 * way. Where pipelines read each other in a cycle, the least certain link is left out. Among equals, that is the link
 * back to the pipeline that has input from outside the cycle.
 */
#pragma once

#include "daemon/service/pipeline_files.h"

struct upstream {
    const char *path; /* Of its pipeline file. */
    bool is_needed;   /* Its failure fails the reader. Otherwise the link is a guess, and only orders the two. */
};

struct upstreams {
    struct upstream *items;
    size_t count;
};

/* One for each file, in `arena`. It logs a warning for each link that a cycle leaves out. */
struct upstreams *run_order(const struct pipeline_files *files, bool all_are_finite, struct arena *arena);
