#include "daemon/cli/trial.h"

#include "config/node_edit.h"
#include "connectors/list.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>

#define OPEN_FOLDERS 16

struct capture *trial_capture(const struct trial *trial, const char *name) {
    for (size_t i = 0; i < trial->capture_count; i++)
        if (strcmp(trial->captures[i]->name, name) == 0) return trial->captures[i];
    return NULL;
}

bool trial_is_users(const struct capture *capture) {
    return *capture->name && strcmp(capture->name, TRIAL_REJECTS) != 0;
}

static struct sink *replace_sink(struct stand_ins *self, struct sink *real, const struct connector_binding *binding) {
    struct trial *trial = (struct trial *)self;
    const char *name = binding->node ? binding->name : "";
    struct capture *capture = trial_capture(trial, name);
    if (!capture) {
        capture = ARENA_NEW(trial->arena, struct capture);
        *capture = (struct capture){arena_new(), arena_strdup(trial->arena, name), trial->most_rows};
        ARENA_PUSH(trial->arena, trial->captures, trial->capture_count, capture);
    }
    return capture_bind(binding, real, capture);
}

bool trial_open(struct trial *trial, struct error *err) {
    *trial = (struct trial){.stand_ins = {.replace_sink = replace_sink},
                            .connectors = all_connectors,
                            .arena = arena_new(),
                            .most_rows = INT64_MAX,
                            .diagnostics = diagnostics_new()};
    trial->connectors.stand_ins = &trial->stand_ins;
    diagnostics_excuse_unread_secrets(trial->diagnostics);
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/') parent = "/var/tmp"; /* State and tables spill here, and /tmp may be memory. */
    trial->folder = mkdtemp(arena_printf(trial->arena, "%s/weir-XXXXXX", parent));
    return trial->folder ||
           error_system(err, errno, "cannot make a scratch folder in %s (TMPDIR names another)", parent);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    (void)remove(path);
    return 0;
}

void trial_close(struct trial *trial) {
    pipeline_free(trial->pipeline);
    diagnostics_free(trial->diagnostics);
    if (trial->folder) (void)nftw(trial->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    for (size_t i = 0; i < trial->capture_count; i++) arena_free(trial->captures[i]->arena);
    arena_free(trial->arena);
}

const struct node *trial_edit(const struct node *root, struct arena *arena) {
    const struct node *sinks = node_get(root, "sinks");
    if (sinks && sinks->count) {
        const struct node *sink = node_with_text(arena, node_new(arena, NODE_MAP, sinks->pos), "type", "memory");
        sinks = node_with(arena, sinks, TRIAL_REJECTS, node_with_text(arena, sink, "from", "rejects"));
    }
    return node_with(arena, node_with(arena, root, "sinks", sinks), "checkpoint", NULL);
}

bool trial_load(struct trial *trial, const char *path) {
    const char *state_dir = arena_printf(trial->arena, "%s/state", trial->folder);
    trial->pipeline = pipeline_load(path, state_dir, &trial->connectors, trial->diagnostics);
    return trial->pipeline != NULL;
}
