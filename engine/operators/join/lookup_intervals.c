#include "engine/operators/join/lookup_intervals.h"

#include "core/base/hash.h"

static uint64_t priority_of(uint32_t row) { return hash_bytes((struct str){(const char *)&row, sizeof(row)}); }

/* The child of `top` under which `row` belongs. */
static size_t side_of(const struct interval_node *nodes, uint32_t top, uint32_t row) {
    int64_t first = nodes[row].interval.first, top_first = nodes[top].interval.first;
    return first != top_first ? first > top_first : row > top;
}

/* Returns `top`. */
static uint32_t set_child(struct interval_node *nodes, uint32_t top, size_t side, uint32_t child) {
    struct interval_node *node = &nodes[top];
    node->children[side] = child;
    node->greatest_last = node->interval.last;
    for (size_t i = 0; i < 2; i++)
        if (node->children[i] != NO_ROW)
            node->greatest_last = MAX(node->greatest_last, nodes[node->children[i]].greatest_last);
    return top;
}

/* These three return the subtree's new top. */

static uint32_t add_below(struct interval_node *nodes, uint32_t top, uint32_t row) {
    if (top == NO_ROW) return row;
    size_t side = side_of(nodes, top, row);
    uint32_t child = add_below(nodes, nodes[top].children[side], row);
    if (child == row && priority_of(row) > priority_of(top))
        return set_child(nodes, row, !side, set_child(nodes, top, side, nodes[row].children[!side]));
    nodes[top].children[side] = child;
    nodes[top].greatest_last = MAX(nodes[top].greatest_last, nodes[row].interval.last);
    return top;
}

static uint32_t concatenate(struct interval_node *nodes, uint32_t before, uint32_t after) {
    if (before == NO_ROW || after == NO_ROW) return before == NO_ROW ? after : before;
    if (priority_of(before) > priority_of(after))
        return set_child(nodes, before, 1, concatenate(nodes, nodes[before].children[1], after));
    return set_child(nodes, after, 0, concatenate(nodes, before, nodes[after].children[0]));
}

static uint32_t drop_below(struct interval_node *nodes, uint32_t top, uint32_t row) {
    if (top == row) return concatenate(nodes, nodes[row].children[0], nodes[row].children[1]);
    size_t side = side_of(nodes, top, row);
    return set_child(nodes, top, side, drop_below(nodes, nodes[top].children[side], row));
}

void interval_tree_add(struct interval_node *nodes, uint32_t sibling, uint32_t row, struct interval interval) {
    uint32_t owner = sibling == NO_ROW ? row : nodes[sibling].owner;
    nodes[row] = (struct interval_node){interval, interval.last, {NO_ROW, NO_ROW}, owner, NO_ROW};
    nodes[owner].root = add_below(nodes, nodes[owner].root, row);
    nodes[owner].row_count++;
}

void interval_tree_drop(struct interval_node *nodes, uint32_t row) {
    struct interval_node *owner = &nodes[nodes[row].owner];
    owner->root = drop_below(nodes, owner->root, row);
    owner->row_count--;
}

static bool find_below(const struct interval_node *nodes, uint32_t top, struct interval wanted, size_t most_bytes,
                       struct buffer *rows) {
    for (; top != NO_ROW && nodes[top].greatest_last >= wanted.first; top = nodes[top].children[1]) {
        if (!find_below(nodes, nodes[top].children[0], wanted, most_bytes, rows)) return false;
        if (nodes[top].interval.first > wanted.last) break;
        if (intervals_meet(nodes[top].interval, wanted)) buffer_append(rows, &top, sizeof(top));
        if (rows->length > most_bytes) return false;
    }
    return true;
}

bool interval_tree_find(const struct interval_node *nodes, uint32_t member, struct interval wanted, size_t most_bytes,
                        struct buffer *rows) {
    return find_below(nodes, nodes[nodes[member].owner].root, wanted, most_bytes, rows);
}
