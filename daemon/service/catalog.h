/* The pipelines that a command was pointed at: found, loaded, and checked against each other. */
#pragma once

#include "daemon/cli/command.h"
#include "engine/pipeline.h"

#define CATALOG_SYSTEM_STATE "/var/lib/weir"

enum absence { ABSENCE_NONE, ABSENCE_NO_SUCH_PATH, ABSENCE_EMPTY_FOLDER };

struct catalog_entry {
    const char *path;
    struct pipeline *pipeline;       /* NULL when the file is invalid, or the path leads to no file. */
    struct diagnostics *diagnostics; /* It also knows the file's secrets, for as long as the pipeline runs. */
    enum absence absence;
};

struct catalog {
    struct arena *arena;
    struct catalog_entry *entries; /* At least one, in the order of the operands and then of names. */
    size_t count;
};

enum catalog_purpose {
    CATALOG_TO_SERVE, /* The caller checks that they fit beside each other, since it knows which run already. */
    CATALOG_TO_LOOK,  /* A secret file that cannot be read is only a warning. */
};

/* Each operand is a file or a folder; without any, /etc/weir/pipelines. */
struct catalog catalog_load(const struct arguments *arguments, enum catalog_purpose purpose);
/*
 * For a command that takes one FILE, which from here on acts as the state folder's owner. Prints why not, and returns
 * the status to exit with, or EXIT_OK.
 */
enum exit_status catalog_load_one(const struct arguments *arguments, struct catalog *catalog);
/* Prints an error about the entry's pipeline, without its secrets, and returns the status to exit with. */
enum exit_status catalog_print_error(const struct catalog_entry *entry, const struct error *err);
/* False, with an error in its diagnostics, when `entry` is enabled and has the name or the checkpoint of `earlier`. */
bool catalog_fits_beside(const struct catalog_entry *entry, const struct catalog_entry *earlier);
/* The state folder for a pipeline file or a folder of them; NULL stands for /etc/weir/pipelines. */
const char *catalog_state_dir(const struct arguments *arguments, const char *path, struct arena *arena);
/* The same for a file, without --state-dir or $STATE_DIRECTORY. */
const char *catalog_default_state_dir(const char *file, struct arena *arena);

/*
 * The entry's file once more, through pipeline_load_inferring, if it is valid and a source lacks its schema. Otherwise
 * the result has no diagnostics. It shares the entry's `path`.
 */
struct catalog_entry catalog_load_inferring(const struct catalog_entry *entry, const struct connector_list *connectors);
/* Frees its pipeline and its diagnostics. */
void catalog_entry_clear(struct catalog_entry *entry);

/* Moves an entry out, to outlive its catalog until catalog_entry_free, which takes NULL too. */
struct catalog_entry *catalog_take(struct catalog_entry *entry);
void catalog_entry_free(struct catalog_entry *entry);
void catalog_free(struct catalog *catalog);
#define AUTO_CATALOG CLEANUP(catalog_free)
