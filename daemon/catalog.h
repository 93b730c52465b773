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
/* For a command that takes one FILE. Prints why not, and returns the status to exit with, or EXIT_OK. */
enum exit_status catalog_load_one(const struct arguments *arguments, struct catalog *catalog);
/* Prints an error about the entry's pipeline, without its secrets, and returns the status to exit with. */
enum exit_status catalog_print_error(const struct catalog_entry *entry, const struct error *err);
void catalog_free(struct catalog *catalog);
#define AUTO_CATALOG CLEANUP(catalog_free)
