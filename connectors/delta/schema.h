/* Delta's schema JSON as our types. */
#pragma once

#include "connectors/delta/actions.h"

struct delta_schema {
    const struct type *type; /* With the partition columns. Statistics and partition values use its physical names. */
    /* How data files name a field: by its name, its physical name or its id. */
    enum delta_mapping { DELTA_UNMAPPED, DELTA_BY_NAME, DELTA_BY_ID } mapping;
    const size_t *partition_columns; /* In the metadata's order. */
    size_t partition_count;
    const bool *in_files;    /* For each column: it is no partition column. */
    const char *writer_rule; /* NULL, or a rule that binds writers: "an invariant on column 'a'". */
};

/* In `arena`, with no view of `metadata`. NULL, with an ERR_FATAL, when it is damaged or has a type that we lack. */
const struct delta_schema *delta_schema_parse(const struct delta_protocol *protocol,
                                              const struct delta_metadata *metadata, struct arena *arena,
                                              struct error *err);
