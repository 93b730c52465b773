#include "daemon/service/wiring.h"

#include <strings.h>

static struct wiring wiring_of(const struct node *sources, const struct node *tables, const struct node *sinks,
                               struct arena *arena) {
    struct wiring wiring = {0};
    endpoints_add(&wiring.inputs, sources, false, arena);
    endpoints_add(&wiring.inputs, tables, true, arena);
    endpoints_add(&wiring.outputs, sinks, false, arena);
    endpoints_add_archives(&wiring.outputs, sources, arena);
    return wiring;
}

static struct wiring wiring_of_invalid(const char *path, struct arena *arena) {
    struct diagnostics *ignored = diagnostics_new();
    const struct node *root = config_load(path, arena, ignored), *enabled = node_get(root, "enabled");
    diagnostics_free(ignored);
    if (enabled && enabled->kind == NODE_SCALAR && strcasecmp(enabled->scalar.text, "false") == 0) root = NULL;
    return wiring_of(node_get(root, "sources"), node_get(root, "tables"), node_get(root, "sinks"), arena);
}

struct wiring pipeline_wiring(const struct pipeline *pipeline, struct arena *arena) {
    struct wiring wiring = wiring_of(pipeline_source_nodes(pipeline), pipeline_table_nodes(pipeline),
                                     pipeline_sink_nodes(pipeline), arena);
    endpoints_add_folder(&wiring.outputs, pipeline_rejects_path(pipeline), arena);
    return wiring;
}

struct wiring *catalog_wirings(const struct catalog *catalog, struct arena *arena) {
    struct wiring *wirings = ARENA_ARRAY(arena, struct wiring, catalog->count);
    for (size_t i = 0; i < catalog->count; i++) {
        const struct pipeline *pipeline = catalog->entries[i].pipeline;
        if (!pipeline) wirings[i] = wiring_of_invalid(catalog->entries[i].path, arena);
        if (pipeline && pipeline_enabled(pipeline)) wirings[i] = pipeline_wiring(pipeline, arena);
    }
    return wirings;
}

enum link wiring_feeds(const struct wiring *writer, const struct endpoint *input) {
    enum link strongest = LINK_NONE;
    for (size_t i = 0; i < writer->outputs.count; i++) {
        enum link link = endpoint_link(&writer->outputs.items[i], input);
        strongest = MAX(strongest, link);
    }
    return strongest;
}
