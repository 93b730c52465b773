/* The columns that come from where a file is, not from what it holds: `key=value` folders, and `_metadata`. */
#pragma once

#include "connectors/files/folder.h"
#include "core/values/value_read.h"

struct path_columns {
    const struct type *schema; /* The file's own columns, then those of folders, then `_metadata`. */
    size_t own_count;
    size_t fillable_count;    /* All but `_metadata`. */
    const char *inferred_ddl; /* The DDL of the folders' inferred columns, or NULL. */
    const char *root;
    size_t root_length;
    struct value_rules rules;
    const bool *needed; /* Set by the owner's `open`. */
};

/* `own` is the decoder's schema. False after a diagnostic. */
bool path_columns_bind(struct path_columns *columns, const struct type *own, const char *root,
                       const struct folder_options *options, bool with_metadata,
                       const struct connector_binding *binding);

/* One `key=value` folder of a file's path, as partition_parse gives it. */
struct path_key {
    struct str folder, key, value;
};
/* Moves `*at`, which starts zeroed, to the next such folder below the root. False after the last. */
bool path_next_key(const struct path_columns *columns, const char *path, struct arena *arena, struct path_key *at);

/* Completes the rows of one file, as a piece's finisher. */
struct path_filler {
    struct finisher finisher;
    const struct path_columns *columns;
    const char *path;
    struct stamp stamp;
};

struct path_filler path_filler_of(const struct path_columns *columns, const char *path, struct stamp stamp);
