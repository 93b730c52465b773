/* The pipeline files that a command was given: found, loaded, and checked against each other. */
#pragma once

#include "daemon/service/exit_status.h"
#include "engine/pipeline.h"

#define SYSTEM_STATE_DIR "/var/lib/weir"

/* Each item is a pipeline file or a folder of them. With no items, it stands for /etc/weir/pipelines. */
struct pipeline_paths {
    char **items;
    size_t count;
    const char *state_dir; /* From --state-dir, or NULL. */
};

enum absence { ABSENCE_NONE, ABSENCE_NO_SUCH_PATH, ABSENCE_EMPTY_FOLDER };

struct pipeline_file {
    const char *path;
    struct pipeline *pipeline;       /* NULL when the file is invalid, or the path leads to no file. */
    struct diagnostics *diagnostics; /* It also knows the file's secrets, for as long as the pipeline runs. */
    enum absence absence;
};

struct pipeline_files {
    struct arena *arena;
    struct pipeline_file *items; /* At least one, in the order of the paths and then of names. */
    size_t count;
};

enum load_purpose {
    LOAD_TO_RUN,   /* The caller looks for conflicts between files, since it knows which of them already run. */
    LOAD_TO_CHECK, /* A secret file that cannot be read is only a warning. */
};

struct pipeline_files pipeline_files_load(struct pipeline_paths paths, enum load_purpose purpose);
void pipeline_files_free(struct pipeline_files *files);
#define AUTO_PIPELINE_FILES CLEANUP(pipeline_files_free)

/* False, with an error in its diagnostics, when `file` is enabled and has the name or the checkpoint of `earlier`. */
bool pipeline_file_fits_beside(const struct pipeline_file *file, const struct pipeline_file *earlier);
/*
 * Loads a valid file again through pipeline_load_inferring, if one of its sources lacks a schema. Otherwise the result
 * has no diagnostics. It shares the `path` of `file`.
 */
struct pipeline_file pipeline_file_load_inferring(const struct pipeline_file *file,
                                                  const struct connector_list *connectors);
/* Frees its pipeline and its diagnostics. */
void pipeline_file_clear(struct pipeline_file *file);
/* Moves a file out of its list, to live until pipeline_file_free, which takes NULL too. */
struct pipeline_file *pipeline_file_take(struct pipeline_file *file);
void pipeline_file_free(struct pipeline_file *file);

/*
 * The paths in a folder whose names start with neither . nor _, sorted, and ending with NULL. `by_number` puts 2 before
 * 10. NULL, with errno set, when the folder cannot be read.
 */
const char **folder_list(const char *folder, bool by_number, struct arena *arena);
bool is_yaml_file(const char *path);

/* The state folder for paths.items[index], or for /etc/weir/pipelines when there are no items. */
const char *state_dir_of(struct pipeline_paths paths, size_t index, struct arena *arena);
/* The state folder that a pipeline file has without --state-dir or $STATE_DIRECTORY. */
const char *default_state_dir(const char *file, struct arena *arena);
