/*
 * All that publishing a batch needs, whatever the pipeline file says by then. As bytes it is a `metaData` action, whose
 * properties hold the settings, and the `add` of each file, as in a commit; then a NUL, and any receipt of merge_stage.
 * This is part of the checkpoint's format.
 */
#pragma once

#include "connectors/delta/write/definition.h"
#include "connectors/delta/write/transaction.h"

enum delta_write_mode { DELTA_APPENDS, DELTA_REPLACES, DELTA_MERGES };

struct delta_receipt {
    enum delta_write_mode mode;
    struct delta_requirements required;      /* Its columns are those of `staged_schema`. */
    const struct lake_schema *staged_schema; /* The table's, as the rows were checked against it. */
    /* The files have the identity numbers from `first` to before `next`, in the columns that `draws` marks. */
    struct staged_identities {
        const bool *draws; /* NULL when they have none. */
        int64_t first, next;
    } identities;
    int64_t staged_ms;
    struct lake_files files;
    struct str changes;
};

/* `staged` is the metadata from which `staged_schema` was parsed. */
void delta_receipt_write(const struct delta_receipt *receipt, const struct delta_metadata *staged, struct buffer *out);
/* Into `arena`, with a view of `bytes`. */
bool delta_receipt_read(struct str bytes, struct arena *arena, struct delta_receipt *receipt, struct error *err);
