/* What sessions.c, which keeps the sessions of one entry, shares with session_pages.c. */
#pragma once

#include "engine/operators/aggregate/aggregate.h"
#include "state/pages.h"

/* An entry or a page that outgrows this is cut into pages of STATE_PAGE_BYTES. */
#define MOST_SESSIONS_BYTES (2 * STATE_PAGE_BYTES)

static inline struct window_bounds *session_at(const struct groups *groups, const struct state_entry *entry,
                                               uint32_t index) {
    return (void *)(entry->value + groups_cell_offset(groups, index));
}

/* A row's own window. */
static inline struct window_bounds session_window_of(const struct prepared_rows *prepared, uint32_t row) {
    return (struct window_bounds){prepared->times[row], ((const int64_t *)prepared->places)[row]};
}

/* Of an open entry. */
static inline bool sessions_are_paged(const struct state_entry *entry) { return !group_header(entry)->room; }

/* Makes one session hold all of `window`, joining those that it overlaps or touches. */
bool sessions_cover(const struct groups *groups, struct state_entry *entry, const struct window_bounds *window,
                    const struct heap *heap);
/* The session that covers `window`, paired with a row. */
struct cell session_cell(const struct groups *groups, struct state_entry *entry, struct window_bounds window,
                         uint32_t row);
/* To the end of its first session, if sessions close. */
void sessions_set_expiry(const struct aggregate_op *self, struct state_entry *entry, const struct heap *heap);

/* session_pages.c. `entry` is the key's own, and is open. */
bool sessions_page_if_large(const struct aggregate_op *self, struct state_entry *entry, const struct heap *heap);
bool sessions_add_to_pages(const struct aggregate_op *self, const struct state_entry *entry,
                           const struct prepared_rows *prepared, uint32_t row, const struct heap *heap);
