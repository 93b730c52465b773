/*
 * The rows of a key that has many. Each side's go to a list of pages (state/pages.h), in the order of the join's range
 * column, and each page is laid out like a key's own entry (stored.h). This is part of the checkpoint's format.
 */
#pragma once

#include "engine/operators/join/range.h"
#include "engine/operators/join/stored.h"
#include "state/pages.h"

/* The value of a key's own entry once its rows are in pages. It has the size of `struct key_rows`, and so no row. */
struct paged_key {
    uint32_t mark;          /* PAGED_MARK, which is no row's offset. */
    int16_t order_cells[2]; /* For each side, the cell by which its pages are ordered, or -1. */
};

#define PAGED_MARK UINT32_MAX

static inline bool key_is_paged(const struct state_entry *entry) {
    return entry->value_length && key_rows_of(entry)->newest[0] == PAGED_MARK;
}

/*
 * Whether the key's pages are ordered by these cells. If they were ordered by others, as when another version of weir
 * found another range in the condition, they are from now on in no order, and are searched whole.
 */
bool key_keeps_order(struct state_shard *shard, struct state_entry *entry, const int order_cells[2]);

/* Whether a key's own entry or a page has no room for a row with these cells. */
static inline bool key_rows_are_full(const struct state_entry *entry, struct str cells) {
    return entry->value_length > sizeof(struct key_rows) && entry->value_length + cells.length > STATE_PAGE_BYTES;
}

/* Moves the rows of a key's own entry to pages. Other pages may spill meanwhile. */
bool key_rows_move_to_pages(struct state_shard *shard, struct state_entry *entry, const int order_cells[2],
                            struct arena *scratch, struct error *err);

/* Splits the cursor's full page, which moves its rows, and goes to the part that a row of this time belongs in. */
bool page_make_room(const struct page_list *list, int order_cell, int64_t time, struct page_cursor *cursor,
                    struct error *err);
