/* What sources have learned of their schemas: keeping that in the checkpoint, and binding a file with it. */
#include "core/os/fs.h"
#include "engine/plan/parts.h"

#define LESSON_KEY STR("learned")

struct inferred_schema *pipeline_inferred_schema(struct pipeline *pipeline, const char *source_id) {
    for (size_t i = 0; i < pipeline->lesson_count; i++)
        if (strcmp(pipeline->lessons[i].source_id, source_id) == 0) return &pipeline->lessons[i];
    ARENA_PUSH(pipeline->file_arena, pipeline->lessons, pipeline->lesson_count,
               (struct inferred_schema){arena_strdup(pipeline->file_arena, source_id)});
    return &pipeline->lessons[pipeline->lesson_count - 1];
}

static struct kv lesson_space(struct checkpoint *checkpoint, struct arena *arena, const struct scan *scan) {
    return part_marks(checkpoint, arena, (struct part){.name = arena_printf(arena, "source/%s", scan->op.id)});
}

bool pipeline_recall(struct pipeline *pipeline, struct checkpoint *checkpoint, bool *changed, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    *changed = false;
    for (size_t i = 0; i < pipeline->learner_count; i++) {
        struct inferred_schema *lesson = pipeline_inferred_schema(pipeline, pipeline->learners[i]->op.id);
        struct buffer stored = {.arena = arena};
        bool found;
        if (lesson->fresh) continue;
        if (!kv_get(lesson_space(checkpoint, arena, pipeline->learners[i]), LESSON_KEY, &stored, &found, err))
            return false;
        if (str_equal(buffer_str(&stored), buffer_str(&lesson->bytes))) continue;
        lesson->bytes.length = 0;
        buffer_append(&lesson->bytes, stored.data, stored.length);
        *changed = true;
    }
    return true;
}

bool pipeline_store_inferred_schemas(struct pipeline *pipeline, struct checkpoint *checkpoint, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (size_t i = 0; i < pipeline->learner_count; i++) {
        struct inferred_schema *lesson = pipeline_inferred_schema(pipeline, pipeline->learners[i]->op.id);
        if (lesson->fresh && !kv_put(lesson_space(checkpoint, arena, pipeline->learners[i]), LESSON_KEY,
                                     buffer_str(&lesson->bytes), err))
            return false;
    }
    return true;
}

static bool try_binding(struct pipeline *pipeline) {
    struct diagnostics *trial = diagnostics_new();
    pipeline_bind(pipeline, trial);
    bool bound = !diagnostics_error_count(trial) && !pipeline->unbound;
    diagnostics_free(trial);
    return bound;
}

/* A file that fits only the columns that a source would be told now was edited for them, and so accepts them. */
static void drop_outdated_inferred_schemas(struct pipeline *pipeline) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char **told = NULL;
    size_t count = 0;
    for (size_t i = 0; i < pipeline->learner_count; i++)
        if (pipeline->learners[i]->source->has_declared_schema)
            ARENA_PUSH(arena, told, count, arena_strdup(arena, pipeline->learners[i]->op.id));
    for (size_t i = 0; i < count && !try_binding(pipeline); i++) {
        struct inferred_schema *lesson = pipeline_inferred_schema(pipeline, told[i]);
        struct inferred_schema stored = *lesson;
        *lesson = (struct inferred_schema){stored.source_id, .fresh = true};
        if (try_binding(pipeline))
            buffer_free(&stored.bytes);
        else
            *pipeline_inferred_schema(pipeline, told[i]) = stored;
    }
}

void pipeline_bind_with_inferred_schemas(struct pipeline *pipeline, bool infers, struct diagnostics *diagnostics) {
    try_binding(pipeline);
    if (pipeline->learner_count && fs_exists(pipeline->settings.checkpoint)) {
        struct error ignored;
        bool changed = false;
        struct checkpoint *checkpoint =
            checkpoint_open(pipeline->settings.checkpoint, pipeline->settings.name, CHECKPOINT_READ, &ignored);
        if (checkpoint) {
            pipeline_recall(pipeline, checkpoint, &changed, &ignored);
            checkpoint_close(checkpoint);
        }
        if (changed) drop_outdated_inferred_schemas(pipeline);
    }
    bool inferred = infers && pipeline->learner_count && pipeline_infer_local(pipeline);
    pipeline_bind(pipeline, diagnostics);
    for (size_t i = 0; inferred && diagnostics_error_count(diagnostics) && i < pipeline->learner_count; i++) {
        const struct scan *scan = pipeline->learners[i];
        if (!scan->source->has_declared_schema && pipeline_inferred_schema(pipeline, scan->op.id)->fresh)
            diagnose_warning(diagnostics, scan->op.pos,
                             "'%s' was checked with the columns that its data has now; if it will have others, "
                             "declare them",
                             scan->name);
    }
    for (size_t i = 0; i < pipeline->learner_count; i++)
        if (scan_lacks_schema(pipeline->learners[i]))
            diagnose_warning(
                diagnostics, pipeline->learners[i]->op.pos,
                "the schema of '%s' is not known until its first data, so the steps that read it are checked only then",
                pipeline->learners[i]->name);
}

const struct inferred_schema *pipeline_fresh_inferred_schema(const struct pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->lesson_count; i++)
        if (pipeline->lessons[i].fresh) return &pipeline->lessons[i];
    return NULL;
}
