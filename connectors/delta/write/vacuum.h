/* Deletes the data files that no version within the retention needs, and those that no commit ever named. */
#pragma once

#include "connectors/delta/snapshot.h"

struct delta_vacuum {
    int64_t retention_ms;
    void (*preview)(const char *name); /* If it is set, each file is shown to it, and none is deleted. */
    /*
     * Nobody has asked for it. A file that the log does not name then goes only if a sink of this table has left it, a
     * week ago or more.
     */
    bool is_automatic;
    int64_t now_ms;            /* From which the retention counts; 0 for the present. */
    int64_t earlier_expiry_ms; /* Optional: what had expired by then has been vacuumed. */

    int64_t files, bytes; /* The outcome. */
    int64_t files_seen;   /* Listed or read: a measure of its work. */
};

/* The snapshot has a table, at its latest version. */
bool delta_vacuum(const struct delta_snapshot *snapshot, struct delta_vacuum *vacuum, struct error *err);
