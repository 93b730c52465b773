/* Which files of a folder are input, and a walk over them. A file's name is its path from the root: "a/b.json". */
#pragma once

#include "connectors/common/storage/storage.h"
#include "connectors/files/stamp.h"
#include "engine/connector.h"

struct folder_options {
    const char *glob;
    bool recursive;
    int64_t settle_us;
    struct snippet partition_columns;
};
extern const struct option_def folder_option_defs[];

struct file_id {
    dev_t device;
    ino_t inode;
};

struct folder {
    const char *root;
    const char *only_name; /* When set, this file alone is input, whatever it is called. */
    bool recursive;
    bool shows_temporary;  /* Files with temporary names are input like any other. */
    bool keeps_no_trace;   /* `forget_after` is set, so nothing is kept of a file that has been forgotten. */
    const char *glob;      /* Or NULL. */
    const char **patterns; /* The glob without its braces. None means every name. */
    size_t pattern_count;

    /* Set by folder_open. */
    struct storage *storage;
    const char *checkpoint_path;
    struct file_id checkpoint_folder, checkpoint_files[3];
};

/* False after a diagnostic. */
bool folder_bind(struct folder *folder, const char *root, const struct folder_options *options,
                 const struct connector_binding *binding);
bool folder_open(struct folder *folder, const struct storage_place *place, const struct connector_context *context,
                 struct error *err);
void folder_close(struct folder *folder);
static inline bool folder_is_posix(const struct folder *folder) { return storage_has(folder->storage, STORE_POSIX); }

/* The caller frees it. An empty name is the root. In a local folder, an absolute name is its own path. */
char *folder_path(const struct folder *folder, const char *name);
/* Whether a file or folder is skipped because of the last part of its name. */
bool folder_hides(const char *base);
/* Whether a subfolder of this name is of the kind that is read. It needs no folder_open. */
bool folder_may_enter(const struct folder *folder, const char *name);
/* The same for every folder of the path `subfolder`. */
bool folder_reaches(const struct folder *folder, struct str subfolder);
/* Whether the glob lets this name through. */
bool folder_matches(const struct folder *folder, const char *name);
/* Whether a walk would visit a file of this name, as far as the name tells. */
bool folder_includes(const struct folder *folder, const char *name);
/* Whether a walk would enter this subfolder. */
bool folder_enters(const struct folder *folder, const char *name);
/* Looks at one file, whatever its name. Any thread may call it. */
bool folder_stat(const struct folder *folder, const char *name, struct stamp *stamp, bool *found, struct error *err);
/* Whether `name` is an input file just now. A file that cannot be looked at is not. */
bool folder_find(const struct folder *folder, const char *name, struct stamp *stamp);

/* For an offer's `unreadable`: why the root cannot be listed, and what to do. It is the message of `problem`. */
const char *folder_root_error(const struct folder *folder, int errno_value, struct error *problem);

/* Embed it first. A callback that returns false ends the walk. */
struct walker {
    /* Comes before the folder is listed, so that a watch added here misses nothing. */
    void (*enter)(struct walker *walker, const char *name);
    bool (*file)(struct walker *walker, const char *name, struct stamp stamp, struct error *err);
    /* The root or something below it is left out: it cannot be read (`errno_value`), or it is a subfolder not entered
     * (0). */
    bool (*skip)(struct walker *walker, const char *path, int errno_value, struct error *err);
    /* Optional: a hidden file or folder, in a folder that is entered. */
    void (*hidden)(struct walker *walker, const char *name);
    /* Optional: a file that is left out only for its temporary name. */
    void (*temporary)(struct walker *walker, const char *name, struct stamp stamp);
    size_t unmatched; /* Counts the files that the glob has left out. */
};

/* Visits the input at and below the folder `name`, in no order, with one descriptor. */
bool folder_walk(const struct folder *folder, const char *name, struct walker *walker, struct error *err);

/* The same from the root, in short steps, between which anything may change. The owner frees the cursor's arena. */
bool folder_walk_step(const struct folder *folder, struct walker *walker, struct storage_cursor *cursor,
                      struct error *err);
