/* Loads a pipeline file into a plan, and tells the daemon what it holds. */
#include "config/node_edit.h"
#include "engine/plan/plan.h"
#include "engine/rescue/rescue.h"

#include <limits.h>
#include <unistd.h>

void pipeline_bind(struct pipeline *pipeline, struct diagnostics *diagnostics) {
    if (pipeline->plan) arena_free(pipeline->plan->arena);
    struct arena *arena = arena_new();
    pipeline->plan = ARENA_NEW(arena, struct plan);
    pipeline->plan->arena = arena;
    plan_bind(pipeline, diagnostics);
    if (pipeline->plan->rejects_folder) plan_analyse(pipeline->plan, diagnostics);
}

static const struct node *edit_sources(struct stand_ins *stand_ins, const struct node *map, bool are_tables,
                                       struct arena *arena) {
    if (!stand_ins || !stand_ins->edit_source || !map || map->kind != NODE_MAP) return map;
    for (size_t i = 0; i < map->count; i++) {
        const char *name = map->entries[i].key->scalar.text;
        map = node_with(arena, map, name,
                        stand_ins->edit_source(stand_ins, name, map->entries[i].value, are_tables, arena));
    }
    return map;
}

static struct pipeline *load(const char *path, const char *state_dir, const struct connector_list *connectors,
                             bool infers, struct diagnostics *diagnostics) {
    struct arena *arena = arena_new();
    struct pipeline *pipeline = ARENA_NEW(arena, struct pipeline);
    pipeline->file_arena = arena;
    pipeline->connectors = connectors;
    pipeline->shown_path = arena_strdup(arena, path);
    pipeline->state_dir = arena_strdup(arena, state_dir);
    char folder[PATH_MAX];
    bool is_relative = *path != '/' && getcwd(folder, sizeof(folder));
    pipeline->path = is_relative ? arena_printf(arena, "%s/%s", folder, path) : pipeline->shown_path;
    struct error err;
    if (!cancel_open(&pipeline->stop.token, &err)) {
        error_prefix(&err, "cannot prepare to run %s", path);
        diagnose_error(diagnostics, &err);
    }

    const struct node *root = config_load(pipeline->shown_path, arena, diagnostics);
    struct stand_ins *stand_ins = connectors->stand_ins;
    if (root && stand_ins && stand_ins->edit) root = stand_ins->edit(stand_ins, root, arena);
    if (root) {
        settings_read(pipeline, root, state_dir, diagnostics);
        pipeline->budget = budget_new((size_t)pipeline->settings.memory_limit);
        pipeline->settings.sources = edit_sources(stand_ins, pipeline->settings.sources, false, arena);
        pipeline->settings.tables = edit_sources(stand_ins, pipeline->settings.tables, true, arena);
        pipeline_bind_with_inferred_schemas(pipeline, infers, diagnostics);
    }
    if (!diagnostics_error_count(diagnostics)) return pipeline;
    pipeline_free(pipeline);
    return NULL;
}

struct pipeline *pipeline_load(const char *path, const char *state_dir, const struct connector_list *connectors,
                               struct diagnostics *diagnostics) {
    return load(path, state_dir, connectors, false, diagnostics);
}

struct pipeline *pipeline_load_inferring(const char *path, const char *state_dir,
                                         const struct connector_list *connectors, struct diagnostics *diagnostics) {
    return load(path, state_dir, connectors, true, diagnostics);
}

void pipeline_free(struct pipeline *pipeline) {
    if (!pipeline) return;
    cancel_close(&pipeline->stop.token);
    for (size_t i = 0; i < pipeline->schema_count; i++) buffer_free(&pipeline->schemas[i].bytes);
    if (pipeline->plan) arena_free(pipeline->plan->arena);
    budget_free(pipeline->budget);
    arena_free(pipeline->file_arena);
}

const char *pipeline_name(const struct pipeline *pipeline) { return pipeline->settings.name; }
const char *pipeline_checkpoint_path(const struct pipeline *pipeline) { return pipeline->settings.checkpoint; }
const char *pipeline_rejects_path(const struct pipeline *pipeline) { return pipeline->rejects_path; }
const struct node *pipeline_source_nodes(const struct pipeline *pipeline) { return pipeline->settings.sources; }
const struct node *pipeline_table_nodes(const struct pipeline *pipeline) { return pipeline->settings.tables; }
const struct node *pipeline_sink_nodes(const struct pipeline *pipeline) { return pipeline->settings.sinks; }
struct budget *pipeline_budget(const struct pipeline *pipeline) {
    return pipeline->budget;
}
bool pipeline_enabled(const struct pipeline *pipeline) { return pipeline->settings.enabled; }
bool pipeline_is_finite(const struct pipeline *pipeline) { return pipeline->settings.trigger == TRIGGER_AVAILABLE_NOW; }
void pipeline_expect_checkpoint(struct pipeline *pipeline) { pipeline->had_checkpoint = true; }

bool pipeline_check_sinks(const struct pipeline *pipeline, struct diagnostics *diagnostics) {
    AUTO_ARENA struct arena *arena = arena_new();
    bool are_taken = true;
    for (size_t i = 0; pipeline->settings.enabled && i < pipeline->plan->sink_op_count; i++) {
        const struct sink_op *sink_op = pipeline->plan->sink_ops[i];
        struct error err;
        const struct fit *fit = NULL;
        if (sink_op->sink->type->check && !sink_op->sink->type->check(sink_op->sink, arena, &fit, &err)) {
            are_taken = diagnose(diagnostics, err.pos.file ? err.pos : sink_op->op.pos, "sink '%s': %s", sink_op->name,
                                 err.message);
            continue;
        }
        if (fit) fit_warn_in_advance(fit, sink_op->op.pos, diagnostics);
        if (sink_op->sink->type->warn) sink_op->sink->type->warn(sink_op->sink, diagnostics);
    }
    return are_taken;
}
