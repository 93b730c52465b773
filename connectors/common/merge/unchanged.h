/*
 * A change may have Debezium's placeholder in place of a value, which says that the column stays as it was. Such a
 * partial change needs the key's earlier changes of the batch, and after those the table's row.
 */
#pragma once

#include "connectors/common/merge/change.h"
#include "connectors/common/merge/staged.h"

/* For each slot of spooled rows, NULL or a flag for each of the shape's columns. NULL when no row is partial. */
uint8_t **unchanged_find(struct arena *arena, const struct merge_shape *shape, const struct batch *rows);

/* Links the changes of a round. Zeroed but for `arena` and `column_count`, it is ready. */
struct chains {
    struct arena *arena;
    size_t column_count;
    struct change *spare;
};

/* The sequence of a change that arrives, and one slot for that of another. */
struct arrival {
    struct column *const *sequence;
    uint32_t row;
    struct column *const *other;
    size_t count;
    struct arena *scratch;
};

/*
 * Adds a change to those of its key, `*best`, when one of the two is partial. Changes that give no column its latest
 * value are dropped, so a key has at most one more than there are columns.
 */
void chains_add(struct chains *chains, struct change *best, const struct change_parts *parts,
                const struct arrival *arrival);

/*
 * Replaces each placeholder by the value of the next later change that has one, or else by null. A change keeps its own
 * values, so that a target which would refuse it in a batch of its own does so here too. `earlier` and `unchanged`,
 * whose flags it updates, are the round's. Earlier changes have higher slots.
 */
void unchanged_resolve(struct arena *arena, const struct merge_shape *shape, struct batch *rows,
                       const uint32_t *earlier, uint8_t *const *unchanged);
