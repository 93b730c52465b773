#include "daemon/service/lineage.h"

#include "engine/description.h"

static struct lineage lineage_of(const struct node *sources, const struct node *tables, const struct node *sinks,
                                 struct arena *arena) {
    struct lineage lineage = {0};
    endpoints_add(&lineage.inputs, sources, false, arena);
    endpoints_add(&lineage.inputs, tables, true, arena);
    endpoints_add(&lineage.outputs, sinks, false, arena);
    endpoints_add_archives(&lineage.outputs, sources, arena);
    return lineage;
}

static struct lineage lineage_of_invalid(const char *path, struct arena *arena) {
    struct diagnostics *ignored = diagnostics_new();
    const struct node *root = config_load(path, arena, ignored);
    diagnostics_free(ignored);
    if (option_is(root, "enabled", "false")) root = NULL;
    return lineage_of(node_get(root, "sources"), node_get(root, "tables"), node_get(root, "sinks"), arena);
}

struct lineage pipeline_lineage(const struct pipeline *pipeline, struct arena *arena) {
    struct lineage lineage = lineage_of(pipeline_source_nodes(pipeline), pipeline_table_nodes(pipeline),
                                        pipeline_sink_nodes(pipeline), arena);
    endpoints_add_folder(&lineage.outputs, pipeline_rejects_path(pipeline), arena);
    return lineage;
}

struct lineage *lineages_of(const struct pipeline_files *files, struct arena *arena) {
    struct lineage *lineages = ARENA_ARRAY(arena, struct lineage, files->count);
    for (size_t i = 0; i < files->count; i++) {
        const struct pipeline *pipeline = files->items[i].pipeline;
        if (!pipeline) lineages[i] = lineage_of_invalid(files->items[i].path, arena);
        if (pipeline && pipeline_enabled(pipeline)) lineages[i] = pipeline_lineage(pipeline, arena);
    }
    return lineages;
}

enum link lineage_feeds(const struct lineage *writer, const struct endpoint *input) {
    enum link strongest = LINK_NONE;
    for (size_t i = 0; i < writer->outputs.count; i++)
        strongest = MAX(strongest, endpoint_link(&writer->outputs.items[i], input));
    return strongest;
}
