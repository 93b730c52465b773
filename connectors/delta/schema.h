/* Delta's schema JSON as our types. */
#pragma once

#include "connectors/delta/actions.h"

/* Mirrors a type: one child for each of its fields. */
struct delta_nullability {
    bool nullable;
    const struct delta_nullability *children;
};

/* The three types differ only in the names of their fields, and only under column mapping. */
struct delta_schema {
    const struct type *type;     /* As users know it, with the partition columns. */
    const struct type *physical; /* As statistics and partition values name it. */
    const struct type *stored;   /* As data files name it; under DELTA_BY_ID, each name is a field id. */
    enum delta_mapping { DELTA_UNMAPPED, DELTA_BY_NAME, DELTA_BY_ID } mapping;
    struct delta_nullability nullability;
    const size_t *partition_columns; /* In the metadata's order. */
    size_t partition_count;
    const bool *in_files;    /* For each column: it is no partition column. */
    const char *writer_rule; /* NULL, or a rule that binds writers: "an invariant on column 'a'". */
};

/* In `arena`, with no view of `metadata`. NULL, with an ERR_FATAL, when it is damaged or has a type that we lack. */
const struct delta_schema *delta_schema_parse(const struct delta_protocol *protocol,
                                              const struct delta_metadata *metadata, struct arena *arena,
                                              struct error *err);
