#include "daemon/cli/upstream_schemas.h"

#include "connectors/common/formats/format.h"
#include "connectors/delta/read/read.h"
#include "connectors/list.h"
#include "daemon/service/lineage.h"
#include "engine/description.h"

/* It lives in the arena of `files`, as the pipelines that point to it do. */
struct schema_search {
    struct stand_ins stand_ins;
    struct connector_list connectors;
    struct pipeline_files *files;
    const struct lineage *lineages;
    bool *visited;
    struct pipeline_file *found; /* They replace the files at the end, since the lineages point into those. */
};

static const struct pipeline *with_schemas(struct schema_search *search, size_t index) {
    if (!search->visited[index]) {
        search->visited[index] = true;
        search->found[index] = pipeline_file_load_inferring(&search->files->items[index], &search->connectors);
    }
    return search->found[index].diagnostics ? search->found[index].pipeline : search->files->items[index].pipeline;
}

/* The columns of the sink's table: its own, but for those that a merge leaves out. */
static const struct type *table_columns(const struct plan_details *sink, struct arena *arena) {
    struct bound_options merge = option_section(&sink->declaration->options, "merge");
    const struct snippet_list *except = option_parsed(&merge, "except");
    bool *is_kept = ARENA_ARRAY(arena, bool, sink->schema->field_count);
    for (size_t i = 0; i < sink->schema->field_count; i++) {
        is_kept[i] = true;
        for (size_t j = 0; except && j < except->count; j++)
            is_kept[i] &= !name_equal(except->items[j].text, sink->schema->fields[i].name);
    }
    return schema_subset(arena, sink->schema, is_kept);
}

/* NULL unless exactly one sink writes the table, and its columns are known. */
static const struct type *written_columns(struct schema_search *search, const struct connector_binding *binding,
                                          const char *path) {
    struct endpoints table = {0};
    endpoints_add_folder(&table, path, binding->arena);
    table.items->type = delta_source.name;
    const struct endpoint *sink = NULL;
    size_t writer = 0;
    for (size_t i = 0; i < search->files->count; i++) {
        const struct endpoints *outputs = &search->lineages[i].outputs;
        for (const struct endpoint *output = outputs->items; output && output < outputs->items + outputs->count;
             output++) {
            if (endpoint_link(output, table.items) != LINK_CERTAIN) continue;
            if (sink) return NULL;
            sink = output;
            writer = i;
        }
    }
    const struct pipeline *pipeline = sink ? with_schemas(search, writer) : NULL;
    if (!pipeline) return NULL;
    struct description plan = pipeline_describe(pipeline, binding->arena);
    for (size_t i = 0; i < plan.node_count; i++)
        if (plan.nodes[i].kind == PLAN_SINK && strcmp(plan.nodes[i].name, sink->name) == 0)
            return table_columns(plan.nodes[i].details, binding->arena);
    return NULL;
}

static struct source *bind_source(struct stand_ins *self, const struct source_type *type,
                                  const struct connector_binding *binding) {
    struct source *source = type->bind(binding);
    if (!source || source->schema || !source->local_path || (type != &delta_source && type != &delta_table))
        return source;
    const struct type *columns = written_columns((struct schema_search *)self, binding, source->local_path);
    if (!columns) return source;
    struct connector_binding declared = *binding;
    declared.inferred_schema = delta_inferred_schema_of(columns, binding->arena);
    return type->bind(&declared);
}

void infer_missing_schemas(struct pipeline_files *files) {
    struct arena *arena = files->arena;
    struct schema_search *search = ARENA_NEW(arena, struct schema_search);
    *search = (struct schema_search){{.bind_source = bind_source},
                                     all_connectors,
                                     files,
                                     lineages_of(files, arena),
                                     ARENA_ARRAY(arena, bool, files->count),
                                     ARENA_ARRAY(arena, struct pipeline_file, files->count)};
    search->connectors.stand_ins = &search->stand_ins;
    for (size_t i = 0; i < files->count; i++) with_schemas(search, i);
    for (size_t i = 0; i < files->count; i++) {
        if (!search->found[i].diagnostics) continue;
        pipeline_file_clear(&files->items[i]);
        files->items[i] = search->found[i];
    }
}
