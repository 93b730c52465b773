/* Loads a pipeline file into a plan. */
#include "core/memory.h"
#include "engine/plan/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct pipeline *pipeline_load(const char *path, const char *state_dir, const struct connector_list *connectors,
                               struct diagnostics *diagnostics) {
    struct arena *arena = arena_new();
    struct pipeline *pipeline = ARENA_NEW(arena, struct pipeline);
    pipeline->arena = arena;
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
    if (root) {
        settings_read(pipeline, root, state_dir, diagnostics);
        plan_bind(pipeline, connectors, diagnostics);
    }
    if (pipeline->rejects_folder) plan_analyse(pipeline, diagnostics);
    if (!diagnostics_error_count(diagnostics)) return pipeline;
    pipeline_free(pipeline);
    return NULL;
}

void pipeline_free(struct pipeline *pipeline) {
    if (!pipeline) return;
    if (pipeline->stop_fd >= 0) close(pipeline->stop_fd);
    arena_free(pipeline->arena);
}

const char *pipeline_name(const struct pipeline *pipeline) { return pipeline->settings.name; }
const char *pipeline_checkpoint_path(const struct pipeline *pipeline) { return pipeline->settings.checkpoint; }
bool pipeline_enabled(const struct pipeline *pipeline) { return pipeline->settings.enabled; }

void pipeline_stop(struct pipeline *pipeline) {
    pipeline->stopping = true;
    (void)eventfd_write(pipeline->stop_fd, 1);
}
