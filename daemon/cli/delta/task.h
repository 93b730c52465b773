/* A task of `weir delta` is one file in this folder, which exports its table, and one word in commands/delta.c. */
#pragma once

#include "connectors/delta/snapshot.h"
#include "daemon/cli/command.h"

enum delta_flag {
    DELTA_FLAG_SET,
    DELTA_FLAG_UNSET,
    DELTA_FLAG_WHERE,
    DELTA_FLAG_TO,
    DELTA_FLAG_TIME_ZONE,
    DELTA_FLAG_ZORDER_BY,
    DELTA_FLAG_RETAIN,
    DELTA_FLAG_DRY_RUN,
    DELTA_FLAG_FORCE,
    DELTA_FLAG_LIMIT,
    DELTA_FLAG_JSON,
    DELTA_FLAG_STORE, /* The first of the stores' own. */
};

struct delta_request {
    const struct arguments *arguments; /* Its `values` go by delta_flag. */
    struct arena *arena;               /* Lasts as long as the command. */
    struct storage_place place;
    struct storage *storage;
    struct delta_snapshot *snapshot; /* The latest version of a table that exists. */
    int64_t retain_us, limit;        /* What those flags say. */
};

struct delta_task {
    const char *name;
    /* Prints its result. The command prints the error. */
    bool (*run)(struct delta_request *request, struct error *err);
    unsigned takes, needs; /* Bit 1 << flag for each flag that it allows, and for those that must be given. */
};
