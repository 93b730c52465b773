/* What each pipeline reads and writes, for commands that take a folder as a whole. */
#pragma once

#include "connectors/lineage.h"
#include "daemon/service/pipeline_files.h"

struct lineage {
    struct endpoints inputs, outputs;
};

/* In `arena`; it points into the pipeline. */
struct lineage pipeline_lineage(const struct pipeline *pipeline, struct arena *arena);
/*
 * One for each file, in `arena`; each points into its pipeline. A pipeline that is not enabled has no endpoints, and
 * an invalid file has those that its YAML still shows.
 */
struct lineage *lineages_of(const struct pipeline_files *files, struct arena *arena);
/* The strongest link from any output of `writer`. */
enum link lineage_feeds(const struct lineage *writer, const struct endpoint *input);
