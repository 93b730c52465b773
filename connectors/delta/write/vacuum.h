/* Deletes the data files that no version within the retention needs, and those that no commit ever named. */
#pragma once

#include "connectors/delta/snapshot.h"

struct delta_vacuum {
    int64_t retention_ms;
    void (*preview)(const char *name); /* If it is set, each file is shown to it, and none is deleted. */

    int64_t files, bytes; /* The outcome. */
};

/* The snapshot has a table, at its latest version. */
bool delta_vacuum(const struct delta_snapshot *snapshot, struct delta_vacuum *vacuum, struct error *err);
