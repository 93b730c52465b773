/* An edit is what a merge or a delete makes of one version of a table: new files, and the lists for its commit. */
#pragma once

#include "connectors/common/lake/rewrite.h"

struct lake_edit {
    /* A file that has got a deletion vector is in both, with the old vector and with the new. */
    struct lake_files removed, added;
    struct lake_files written; /* The files that are new on the storage: of data, of changes and of vectors. */

    struct lake_reading table; /* With all columns, and the row ids. */
    int64_t version;
    struct pool *pool;
    const struct lake_layout *layout;
    const struct lake_layout *feed_layout; /* NULL without a change feed. */
    /* Without files of changes, readers take the added rows as inserts. With any, they read only those. */
    bool needs_change_files;
};

/* All is in `arena`, and keeps a view of the table's schema. It starts with empty lists even when this fails. */
bool lake_edit_start(struct lake_edit *edit, const struct lake_reading *table, int64_t version, bool has_feed,
                     struct pool *pool, struct arena *arena, struct error *err);
/* Takes new files, and old ones with a new vector. */
void lake_edit_add(struct lake_edit *edit, const struct lake_files *files);
/* Each is a file of the version, or one that the edit has added. */
void lake_edit_remove(struct lake_edit *edit, const struct lake_file *const *files, size_t count);
/* Deletes what it has written and then removed again. */
void lake_edit_prune(struct lake_edit *edit);
/* Deletes what it has written, which no commit may name, and empties the lists. */
void lake_edit_discard(struct lake_edit *edit);

struct edit_writers {
    const struct lake_edit *edit;
    struct lake_writer *data, *feed; /* The second may be NULL. */
};

struct edit_writers edit_writers_new(const struct lake_edit *edit, struct room room);
/* The rows go to the change feed, if that needs files, with `type` as their LAKE_CHANGE_TYPE. */
bool edit_writers_add_changes(struct edit_writers writers, const struct batch *batch, struct selection rows,
                              const char *type, struct arena *arena, struct error *err);
/* `out` may get files also after a failure. */
bool edit_writers_finish(struct edit_writers writers, struct lake_files *out, struct error *err);
void edit_writers_free(struct edit_writers *writers);
#define AUTO_EDIT_WRITERS CLEANUP(edit_writers_free)
