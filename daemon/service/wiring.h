/* What each pipeline of a catalog reads and writes, for commands that take a folder as a whole. */
#pragma once

#include "connectors/lineage.h"
#include "daemon/service/catalog.h"

struct wiring {
    struct endpoints inputs, outputs;
};

/* In `arena`; it points into the pipeline. */
struct wiring pipeline_wiring(const struct pipeline *pipeline, struct arena *arena);
/*
 * One for each entry, in `arena`; each points into its pipeline. A pipeline that is not enabled has no endpoints, and
 * an invalid file has those that its YAML still shows.
 */
struct wiring *catalog_wirings(const struct catalog *catalog, struct arena *arena);
/* The strongest link from any output of `writer`. */
enum link wiring_feeds(const struct wiring *writer, const struct endpoint *input);
