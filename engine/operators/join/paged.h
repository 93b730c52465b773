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
    uint32_t mark;          /* PAGED_MARK less the key's generation, 0 or 1. Neither is a row's offset. */
    int16_t order_cells[2]; /* For each side, the cell by which its pages are ordered, or -1. */
};

#define PAGED_MARK UINT32_MAX
/* One for each side and generation. A key changes generation when its rows are put in another order. */
#define KEY_PAGE_LISTS 4

static inline bool key_is_paged(const struct state_entry *entry) {
    return entry->value_length && key_rows_of(entry)->newest[0] >= PAGED_MARK - 1;
}

static inline uint8_t page_list_number(uint32_t generation, enum side side) { return (uint8_t)(2 * generation + side); }

static inline uint8_t key_page_list(const struct state_entry *entry, enum side side) {
    return page_list_number(PAGED_MARK - key_rows_of(entry)->newest[0], side);
}

/* False after an edit has given the join a range on other columns. */
static inline bool key_is_ordered_by(const struct state_entry *entry, const int order_cells[2]) {
    const struct paged_key *paged = (const void *)entry->value;
    return paged->order_cells[LEFT] == order_cells[LEFT] && paged->order_cells[RIGHT] == order_cells[RIGHT];
}

/* Whether a key's own entry or a page has no room for a row with these cells. */
static inline bool key_rows_are_full(const struct state_entry *entry, struct str cells) {
    return entry->value_length > sizeof(struct key_rows) && entry->value_length + cells.length > STATE_PAGE_BYTES;
}

/* Moves a key's rows, from its own entry or from pages in another order, to new pages. Pages may spill meanwhile. */
bool key_rows_move_to_pages(struct state_shard *shard, struct state_entry *entry, const int order_cells[2],
                            struct arena *scratch, struct error *err);

/* Splits the cursor's full page, which moves its rows, and goes to the part that a row of this time belongs in. */
bool page_make_room(const struct page_list *list, int order_cell, int64_t time, struct page_cursor *cursor,
                    struct error *err);
