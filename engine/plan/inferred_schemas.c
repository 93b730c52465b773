/* Keeps inferred schemas in the checkpoint, and binds a pipeline file with them. */
#include "core/os/fs.h"
#include "engine/plan/parts.h"

#define INFERRED_SCHEMA_KEY STR("learned")

struct inferred_schema *pipeline_inferred_schema(struct pipeline *pipeline, const char *source_id) {
    for (size_t i = 0; i < pipeline->schema_count; i++)
        if (strcmp(pipeline->schemas[i].source_id, source_id) == 0) return &pipeline->schemas[i];
    ARENA_PUSH(pipeline->file_arena, pipeline->schemas, pipeline->schema_count,
               (struct inferred_schema){arena_strdup(pipeline->file_arena, source_id)});
    return &pipeline->schemas[pipeline->schema_count - 1];
}

static struct kv schema_space(struct checkpoint *checkpoint, struct arena *arena, const struct scan *scan) {
    return part_records(checkpoint, arena, (struct part){.name = arena_printf(arena, "source/%s", scan->op.id)});
}

bool pipeline_load_inferred_schemas(struct pipeline *pipeline, struct checkpoint *checkpoint, bool *changed,
                                    struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    *changed = false;
    for (size_t i = 0; i < pipeline->plan->inferring_count; i++) {
        struct inferred_schema *inferred = pipeline_inferred_schema(pipeline, pipeline->plan->inferring[i]->op.id);
        struct buffer stored = {.arena = arena};
        bool found;
        if (inferred->fresh) continue;
        if (!kv_get(schema_space(checkpoint, arena, pipeline->plan->inferring[i]), INFERRED_SCHEMA_KEY, &stored, &found,
                    err))
            return false;
        if (str_equal(buffer_str(&stored), buffer_str(&inferred->bytes))) continue;
        inferred->bytes.length = 0;
        buffer_append(&inferred->bytes, stored.data, stored.length);
        *changed = true;
    }
    return true;
}

bool pipeline_store_inferred_schemas(struct pipeline *pipeline, struct checkpoint *checkpoint, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (size_t i = 0; i < pipeline->plan->inferring_count; i++) {
        struct inferred_schema *inferred = pipeline_inferred_schema(pipeline, pipeline->plan->inferring[i]->op.id);
        if (inferred->fresh && !kv_put(schema_space(checkpoint, arena, pipeline->plan->inferring[i]),
                                       INFERRED_SCHEMA_KEY, buffer_str(&inferred->bytes), err))
            return false;
    }
    return true;
}

static bool try_binding(struct pipeline *pipeline) {
    struct diagnostics *trial = diagnostics_new();
    pipeline_bind(pipeline, trial);
    bool bound = !diagnostics_error_count(trial) && !pipeline->plan->unbound;
    diagnostics_free(trial);
    return bound;
}

/*
 * If the file binds only without a source's stored copy of its declared schema, it was edited for that schema's new
 * version. The stored copy is then dropped.
 */
static void drop_outdated_inferred_schemas(struct pipeline *pipeline) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char **declared = NULL;
    size_t count = 0;
    for (size_t i = 0; i < pipeline->plan->inferring_count; i++)
        if (pipeline->plan->inferring[i]->source->has_declared_schema)
            ARENA_PUSH(arena, declared, count, arena_strdup(arena, pipeline->plan->inferring[i]->op.id));
    for (size_t i = 0; i < count && !try_binding(pipeline); i++) {
        struct inferred_schema *inferred = pipeline_inferred_schema(pipeline, declared[i]);
        struct inferred_schema stored = *inferred;
        *inferred = (struct inferred_schema){stored.source_id, .fresh = true};
        if (try_binding(pipeline))
            buffer_free(&stored.bytes);
        else
            *pipeline_inferred_schema(pipeline, declared[i]) = stored;
    }
}

void pipeline_bind_with_inferred_schemas(struct pipeline *pipeline, bool infers, struct diagnostics *diagnostics) {
    try_binding(pipeline);
    if (pipeline->plan->inferring_count && fs_exists(pipeline->settings.checkpoint)) {
        struct error ignored;
        bool changed = false;
        struct checkpoint *checkpoint =
            checkpoint_open(pipeline->settings.checkpoint, pipeline->settings.name, CHECKPOINT_READ, &ignored);
        if (checkpoint) {
            pipeline_load_inferred_schemas(pipeline, checkpoint, &changed, &ignored);
            checkpoint_close(checkpoint);
        }
        if (changed) drop_outdated_inferred_schemas(pipeline);
    }
    bool inferred = infers && pipeline->plan->inferring_count && pipeline_infer_local(pipeline);
    pipeline_bind(pipeline, diagnostics);
    for (size_t i = 0; inferred && diagnostics_error_count(diagnostics) && i < pipeline->plan->inferring_count; i++) {
        const struct scan *scan = pipeline->plan->inferring[i];
        if (!scan->source->has_declared_schema && pipeline_inferred_schema(pipeline, scan->op.id)->fresh)
            diagnose_warning(diagnostics, scan->op.pos,
                             "'%s' was checked with the columns that its data has now; if it will have others, "
                             "declare them",
                             scan->name);
    }
    for (size_t i = 0; i < pipeline->plan->inferring_count; i++)
        if (scan_lacks_schema(pipeline->plan->inferring[i]))
            diagnose_warning(
                diagnostics, pipeline->plan->inferring[i]->op.pos,
                "the schema of '%s' is not known until its first data, so the steps that read it are checked only then",
                pipeline->plan->inferring[i]->name);
}

const struct inferred_schema *pipeline_fresh_inferred_schema(const struct pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->schema_count; i++)
        if (pipeline->schemas[i].fresh) return &pipeline->schemas[i];
    return NULL;
}
