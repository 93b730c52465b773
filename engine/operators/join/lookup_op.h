/* The join with a table, for its own files: lookup.c binds it, lookup_load.c fills it and lookup_probe.c reads it. */
#pragma once

#include "engine/operators/join/join.h"
#include "engine/operators/join/lookup.h"
#include "engine/operators/join/lookup_disk.h"
#include "engine/operators/join/lookup_memory.h"
#include "engine/operators/join/lookup_range.h"

struct table_version {
    struct table_parts *parts; /* NULL if the rows come from several tables. */
    bool is_spilled;
    struct memory_table memory;
    struct disk_table disk;
};

struct lookup {
    struct op op;
    const struct join *join;
    enum side table_side, probe_side;
    struct stored_columns carried[2]; /* Of each side, those that a pair must have. */
    const struct lookup_range *range; /* NULL if the condition has none. */

    struct lookup_group *group;
    struct table_version now;
    struct table_version earlier; /* While the whole table is loaded again, the version before. */
    enum { LOAD_NONE, LOAD_WHOLE, LOAD_UPDATE } load;
    bool has_told_of_spill;
};

/* The join whose table input `reader` is, or NULL. */
struct lookup *lookup_of_table(struct op_edge reader);

void lookup_defer_rows(struct lookup *lookup, struct piece *piece, const struct batch *batch,
                       struct join_rows prepared);
bool lookup_drain(struct op *op, struct piece *piece, bool last);
void lookup_close(struct op *op);

bool lookup_probe(struct lookup *lookup, struct piece *piece, const struct batch *batch, struct join_rows prepared);
