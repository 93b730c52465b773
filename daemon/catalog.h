/* The pipelines that a command was pointed at: found, loaded, and checked against each other. */
#pragma once

#include "daemon/command.h"
#include "engine/pipeline.h"

struct catalog_entry {
    const char *path;
    struct pipeline *pipeline;       /* NULL when the file is invalid, or the path leads to no file. */
    struct diagnostics *diagnostics; /* It also knows the file's secrets, for as long as the pipeline runs. */
};

struct catalog {
    struct arena *arena;
    struct catalog_entry *entries; /* At least one, in the order of the operands and then of names. */
    size_t count;
};

enum catalog_purpose {
    CATALOG_TO_RUN,
    CATALOG_TO_LOOK, /* A secret file that cannot be read is only a warning. */
};

/* Each operand is a file or a folder; without any, /etc/weir/pipelines. */
struct catalog catalog_load(const struct arguments *arguments, enum catalog_purpose purpose);
void catalog_free(struct catalog *catalog);
#define AUTO_CATALOG CLEANUP(catalog_free)
