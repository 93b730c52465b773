/* How a sink's rows are written for one definition of its table. It is read-only. */
#pragma once

#include "connectors/common/lake/file_writer.h"
#include "connectors/common/lake/row_rules.h"
#include "connectors/delta/write/drift.h"

/* The sink's side. */
struct delta_rows {
    struct delta_requirements required;
    struct delta_stream stream;
    const struct merge *merge; /* Or NULL. */
    const struct time_zone *zone;
};

struct delta_target {
    struct arena *arena;
    struct delta_definition definition; /* Of the table once it has taken the sink's rows. */
    const struct lake_layout *layout;
    struct edge_guard guard;
    const struct row_rules *rules;
    struct delta_names optional_columns; /* For the receipt. */
    const struct fit *fit;               /* NULL unless the stream has drifted from the table. */
    const struct merge *merge;           /* The sink's, of fitted changes. */
};

/* Fills the rest of a target in its arena, or says why the table refuses the sink's rows. */
bool delta_target_fit(struct delta_target *target, const struct delta_rows *rows, const struct delta_snapshot *snapshot,
                      struct error *err);

/* For `encode`. Each rejects the rows that the table cannot take, and gives the others as it will take them. */
struct batch *delta_target_admit_rows(const struct delta_target *target, enum row_kind kind, struct piece *piece,
                                      const struct batch *batch, _Atomic int64_t *next_identity);
/* As merge_changes_of. `merge` is the sink's own. */
struct batch *delta_target_admit_changes(const struct delta_target *target, const struct merge *merge,
                                         struct piece *piece, const struct batch *batch);
