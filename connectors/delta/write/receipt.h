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
    struct delta_requirements required; /* Its columns are those of `schema`. */
    const char *schema;                 /* JSON: the table's, as the rows were checked against it. */
    int64_t staged_ms;
    struct lake_files files;
    struct str changes;
};

/* Of `required`, it keeps the partition columns and the settings. */
void delta_receipt_write(const struct delta_receipt *receipt, struct buffer *out);
/* Into `arena`, with a view of `bytes`. */
bool delta_receipt_read(struct str bytes, struct arena *arena, struct delta_receipt *receipt, struct error *err);
