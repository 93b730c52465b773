/* A pipeline that is tried out: its checkpoint is in a scratch folder, and its sinks are captures. */
#pragma once

#include "daemon/cli/stand_ins/capture.h"
#include "engine/pipeline.h"

/* The sink that trial_edit adds to read `rejects`. */
#define TRIAL_REJECTS "(rejects)"

/* Embed it first, and set `edit` and `bind_source` after trial_open. */
struct trial {
    struct stand_ins stand_ins;
    struct connector_list connectors;
    struct arena *arena;
    const char *folder;
    int64_t most_rows; /* That a capture keeps of a batch. */

    struct capture **captures; /* In the file's order; the rejects folder's has no name. */
    size_t capture_count;
    struct diagnostics *diagnostics;
    struct pipeline *pipeline;
};

/* trial_close is called even when this fails. */
bool trial_open(struct trial *trial, struct error *err);
void trial_close(struct trial *trial);

/* For `edit`: takes the file's own checkpoint away, and adds TRIAL_REJECTS. */
const struct node *trial_edit(const struct node *root, struct arena *arena);
/* False when `diagnostics` got an error. */
bool trial_load(struct trial *trial, const char *path);
/* NULL when no such sink was bound. */
struct capture *trial_capture(const struct trial *trial, const char *name);
/* Whether it stands for a sink of the user's. */
bool trial_is_users(const struct capture *capture);
