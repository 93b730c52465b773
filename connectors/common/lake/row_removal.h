/*
 * Takes rows out of a table's files, for a merge or a delete. Where the table writes deletion vectors, a file gets one,
 * unless it is one of many small ones. Elsewhere the rows that stay are copied to new files. A file with no row left is
 * just removed.
 */
#pragma once

#include "connectors/common/lake/edit.h"

/* Embed it first in a struct of your own. */
struct losing_file {
    struct lake_file file; /* It needs no statistics. */
    int64_t rows;          /* By its footer, so with the deleted ones. */
};

/* The calls come from any thread, but for one file in order. */
struct row_removal {
    void *context;
    /* Marks the rows that go. None of them is deleted already. */
    bool (*mark)(void *context, struct losing_file *file, struct row_marks *marks, struct error *err);
    /*
     * Optional: gets those rows, as the batch's selection. If it needs no column, it may instead be called once for the
     * file, without a batch. `arena` is reset after the call.
     */
    bool (*take)(void *context, struct edit_writers writers, struct losing_file *file, const struct batch *batch,
                 struct arena *arena, struct error *err);
    const bool *needed; /* The columns that `take` looks at; NULL means all. */
    /* Optional, once: writes further rows. */
    bool (*add)(void *context, struct edit_writers writers, struct error *err);
};

/* `files` are those of losing_files. `edit` gets all that was written, also after a failure. */
bool lake_remove_rows(struct lake_edit *edit, const struct row_removal *removal, const struct lake_file *const *files,
                      size_t count, struct error *err);
