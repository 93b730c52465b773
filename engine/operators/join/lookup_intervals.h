/*
 * An interval tree for each key of a table in memory, which finds the rows whose interval meets a given one. It is a
 * treap by the intervals' starts, so adding or dropping a row costs the logarithm of its key's rows.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/data/column.h"

/* Both ends are included. They need not be on one scale: a `first` is only ever compared with a `last` of the stream.
 */
struct interval {
    int64_t first, last;
};

static inline bool intervals_meet(struct interval a, struct interval b) {
    return a.first <= b.last && b.first <= a.last;
}

/* An array has one for each row, by its number. */
struct interval_node {
    struct interval interval;
    int64_t greatest_last; /* Of the subtree. */
    uint32_t children[2];
    uint32_t owner; /* The row that began the tree. It holds these two, even after it has been dropped. */
    uint32_t root, row_count;
};

/* Adds `row` to the tree that has `sibling`, or if that is NO_ROW, to a new one. */
void interval_tree_add(struct interval_node *nodes, uint32_t sibling, uint32_t row, struct interval interval);
void interval_tree_drop(struct interval_node *nodes, uint32_t row);
static inline uint32_t interval_tree_count(const struct interval_node *nodes, uint32_t member) {
    return nodes[nodes[member].owner].row_count;
}
/* Appends, as uint32_t, the rows of the tree of `member` that meet `wanted`. False if they exceed `most_bytes`. */
bool interval_tree_find(const struct interval_node *nodes, uint32_t member, struct interval wanted, size_t most_bytes,
                        struct buffer *rows);
