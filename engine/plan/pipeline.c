/* Loads a pipeline file into a plan, with what its sources have learned of their schemas. */
#include "core/fs.h"
#include "core/memory.h"
#include "engine/run/parts.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LESSON_KEY STR("learned")

struct lesson *pipeline_lesson(struct pipeline *pipeline, const char *source_id) {
    for (size_t i = 0; i < pipeline->lesson_count; i++)
        if (strcmp(pipeline->lessons[i].source_id, source_id) == 0) return &pipeline->lessons[i];
    ARENA_PUSH(pipeline->file_arena, pipeline->lessons, pipeline->lesson_count,
               (struct lesson){arena_strdup(pipeline->file_arena, source_id)});
    return &pipeline->lessons[pipeline->lesson_count - 1];
}

static struct kv lesson_space(struct checkpoint *checkpoint, struct arena *arena, const struct scan *scan) {
    return part_marks(checkpoint, arena, (struct part){.name = arena_printf(arena, "source/%s", scan->op.id)});
}

bool pipeline_recall(struct pipeline *pipeline, struct checkpoint *checkpoint, bool *changed, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    *changed = false;
    for (size_t i = 0; i < pipeline->learner_count; i++) {
        struct lesson *lesson = pipeline_lesson(pipeline, pipeline->learners[i]->op.id);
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

bool pipeline_store_lessons(struct pipeline *pipeline, struct checkpoint *checkpoint, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (size_t i = 0; i < pipeline->learner_count; i++) {
        struct lesson *lesson = pipeline_lesson(pipeline, pipeline->learners[i]->op.id);
        if (lesson->fresh && !kv_put(lesson_space(checkpoint, arena, pipeline->learners[i]), LESSON_KEY,
                                     buffer_str(&lesson->bytes), err))
            return false;
    }
    return true;
}

void pipeline_bind(struct pipeline *pipeline, struct diagnostics *diagnostics) {
    arena_free(pipeline->arena);
    memset(&pipeline->arena, 0, sizeof(*pipeline) - offsetof(struct pipeline, arena));
    pipeline->arena = arena_new();
    plan_bind(pipeline, diagnostics);
    if (pipeline->rejects_folder) plan_analyse(pipeline, diagnostics);
}

static bool try_binding(struct pipeline *pipeline) {
    struct diagnostics *trial = diagnostics_new();
    pipeline_bind(pipeline, trial);
    bool bound = !diagnostics_error_count(trial) && !pipeline->unbound;
    diagnostics_free(trial);
    return bound;
}

/* A file that fits only the columns that a source would be told now was edited for them, and so accepts them. */
static void drop_outdated_lessons(struct pipeline *pipeline) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char **told = NULL;
    size_t count = 0;
    for (size_t i = 0; i < pipeline->learner_count; i++)
        if (pipeline->learners[i]->source->is_told_schema)
            ARENA_PUSH(arena, told, count, arena_strdup(arena, pipeline->learners[i]->op.id));
    for (size_t i = 0; i < count && !try_binding(pipeline); i++) {
        struct lesson *lesson = pipeline_lesson(pipeline, told[i]);
        struct lesson stored = *lesson;
        *lesson = (struct lesson){stored.source_id, .fresh = true};
        if (try_binding(pipeline))
            buffer_free(&stored.bytes);
        else
            *pipeline_lesson(pipeline, told[i]) = stored;
    }
}

/* A checkpoint that cannot be read is reported when the pipeline runs. */
static void bind_with_lessons(struct pipeline *pipeline, struct diagnostics *diagnostics) {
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
        if (changed) drop_outdated_lessons(pipeline);
    }
    pipeline_bind(pipeline, diagnostics);
    for (size_t i = 0; i < pipeline->learner_count; i++)
        if (scan_lacks_schema(pipeline->learners[i]))
            diagnose_warning(
                diagnostics, pipeline->learners[i]->op.pos,
                "the schema of '%s' is not known until its first data, so the steps that read it are checked only then",
                pipeline->learners[i]->name);
}

struct pipeline *pipeline_load(const char *path, const char *state_dir, const struct connector_list *connectors,
                               struct diagnostics *diagnostics) {
    struct arena *arena = arena_new();
    struct pipeline *pipeline = ARENA_NEW(arena, struct pipeline);
    pipeline->file_arena = arena;
    pipeline->connectors = connectors;
    pipeline->shown_path = arena_strdup(arena, path);
    AUTO_FREE char *folder = getcwd(NULL, 0);
    pipeline->path = *path == '/' || !folder ? pipeline->shown_path : arena_printf(arena, "%s/%s", folder, path);
    pipeline->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (pipeline->stop_fd < 0) {
        struct error err;
        error_system(&err, errno, "cannot prepare to run %s", path);
        diagnose_error(diagnostics, &err);
    }

    const struct node *root = config_load(pipeline->shown_path, arena, diagnostics);
    struct stand_ins *stand_ins = connectors->stand_ins;
    if (root && stand_ins && stand_ins->edit) root = stand_ins->edit(stand_ins, root, arena);
    if (root) {
        settings_read(pipeline, root, state_dir, diagnostics);
        bind_with_lessons(pipeline, diagnostics);
    }
    if (!diagnostics_error_count(diagnostics)) return pipeline;
    pipeline_free(pipeline);
    return NULL;
}

void pipeline_free(struct pipeline *pipeline) {
    if (!pipeline) return;
    if (pipeline->stop_fd >= 0) close(pipeline->stop_fd);
    for (size_t i = 0; i < pipeline->lesson_count; i++) buffer_free(&pipeline->lessons[i].bytes);
    arena_free(pipeline->arena);
    arena_free(pipeline->file_arena);
}

const char *pipeline_name(const struct pipeline *pipeline) { return pipeline->settings.name; }
const char *pipeline_checkpoint_path(const struct pipeline *pipeline) { return pipeline->settings.checkpoint; }
const struct node *pipeline_source_nodes(const struct pipeline *pipeline) { return pipeline->settings.sources; }
const struct node *pipeline_sink_nodes(const struct pipeline *pipeline) { return pipeline->settings.sinks; }
bool pipeline_enabled(const struct pipeline *pipeline) { return pipeline->settings.enabled; }
bool pipeline_is_finite(const struct pipeline *pipeline) { return pipeline->settings.trigger == TRIGGER_AVAILABLE_NOW; }

static void outline_end(struct buffer *out, const char *before, const char *name, const char *identity) {
    buffer_printf(out, "%s%s", before, name);
    if (identity && *identity) buffer_printf(out, " (%s)", identity);
}

void pipeline_outline(const struct pipeline *pipeline, struct buffer *out) {
    struct scan *const *scans = pipeline->unbound ? pipeline->learners : pipeline->sources;
    size_t count = pipeline->unbound ? pipeline->learner_count : pipeline->source_count;
    for (size_t i = 0; i < count; i++)
        outline_end(out, i ? ", " : "reads ", scans[i]->name, scans[i]->source->identity);
    const char *before = "; writes ";
    for (size_t i = 0; !pipeline->unbound && i < pipeline->outlet_count; i++) {
        if (pipeline->outlets[i] == pipeline->rejects_folder) continue;
        outline_end(out, before, pipeline->outlets[i]->name, pipeline->outlets[i]->sink->identity);
        before = ", ";
    }
}

void pipeline_wind_down(struct pipeline *pipeline) {
    pipeline->winding_down = true;
    if (!pipeline->mid_batch) pipeline_stop(pipeline);
}

void pipeline_set_mid_batch(struct pipeline *pipeline, bool mid_batch) {
    pipeline->mid_batch = mid_batch;
    if (!mid_batch && pipeline->winding_down) pipeline_stop(pipeline);
}

void pipeline_rearm(struct pipeline *pipeline) {
    eventfd_t ignored;
    (void)eventfd_read(pipeline->stop_fd, &ignored);
    pipeline->stopping = pipeline->winding_down = pipeline->mid_batch = false;
}

void pipeline_stop(struct pipeline *pipeline) {
    pipeline->stopping = true;
    (void)eventfd_write(pipeline->stop_fd, 1);
}
