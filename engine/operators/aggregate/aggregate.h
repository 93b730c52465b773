/*
 * What the files of the `aggregate` step share. step.c binds the step, and aggregate.c and output.c run it, leaving to
 * a `grouping` (fixed.c or sessions.c) the question of which cells of which entries a row belongs to.
 */
#pragma once

#include "core/time/interval_text.h"
#include "engine/aggregates/layouts.h"
#include "engine/keyed_op.h"
#include "engine/operators/window.h"

/* The key that is a call of window() or session_window(). */
struct time_key {
    enum window_kind kind; /* WINDOW_NONE when there is no such key. */
    const struct ast *call;
    size_t column;
    const struct expr *time;
    const char *time_name;

    struct window_spec spec; /* WINDOW_FIXED */

    const struct expr *row_gap; /* WINDOW_SESSION: each row's gap, or NULL when it is always `gap`. */
    struct interval gap;
    const struct time_zone *zone; /* In which a gap's days and months are added. */
};

/* Its columns are the keys, in their order, and then the results of the accumulators and their shortcuts. */
struct aggregate_op {
    struct op op;
    const struct grouping *grouping;
    bool in_query; /* Messages then speak of GROUP BY. */
    size_t key_count;
    const struct ast **key_asts;
    const char *key_zone; /* The time zone, when a key may depend on it. */
    struct time_key window;
    const struct expr **stored_keys; /* Every key but `window`, in order. An entry's key starts with their values. */
    size_t stored_key_count;
    int event_key;          /* The first key that is an event time, or -1. */
    uint32_t entry_windows; /* Cells in each entry. Unused for sessions. */
    struct groups groups;
    const struct computed *computed;
    size_t computed_count;

    /* From `open` to `close`. */
    struct unsaved_layout unsaved;
    bool is_appending; /* The checkpoint says that open groups have never been emitted, as in append mode. */
    bool emits_all;    /* This batch is the first in update mode after that, so it emits every group. */
};

extern const struct op_type aggregate_op_type;

/* In the step's key-value space, and so part of the checkpoint's format. */
#define APPENDING_KEY STR("withholds")

/* Whether the watermark ends groups, which it never does in complete mode. */
static inline bool aggregate_closes(const struct aggregate_op *self) {
    return self->event_key >= 0 && self->op.mode != MODE_COMPLETE;
}

/* These two are the most that a row can go into. */
static inline size_t windows_for_a_row(const struct aggregate_op *self) {
    const struct window_spec *spec = &self->window.spec;
    return self->entry_windows == 1 ? 1 : (size_t)((spec->size_us - 1) / spec->slide_us + 1);
}
static inline size_t entries_for_a_row(const struct aggregate_op *self) {
    return (windows_for_a_row(self) + 2 * (size_t)self->entry_windows - 2) / self->entry_windows;
}

/* What `push` has computed from one batch, for `apply`. */
struct prepared_rows {
    struct keyed_rows keyed;
    struct accumulator_input *inputs;
    uint64_t value_bytes; /* From groups_input_bytes. */
    struct column **keys; /* The values of `stored_keys`. */
    const int64_t *times;
    const void *places; /* For the grouping: where each row goes. */
};

/* The groups that are about to be emitted. Each array has room for every cell of their entries. */
struct group_list {
    struct cell *cells;
    struct window_bounds *windows;
    uint32_t count;
};

enum group_choice { GROUPS_CLOSED, GROUPS_TOUCHED, GROUPS_ALL };

struct grouping {
    /* Optional: fails the rows that can have no window. */
    void (*check_rows)(const struct aggregate_op *self, struct eval *eval, struct selection rows,
                       struct prepared_rows *prepared);
    /* Rejects the rows that are late, and defers the others. */
    void (*place_rows)(struct aggregate_op *self, struct piece *piece, const struct batch *batch, struct selection rows,
                       struct prepared_rows *prepared);
    bool (*apply)(const struct aggregate_op *self, const struct shard_work *work, const struct heap *heap);
    /* Appends some of the entry's groups. `view` is the entry in the current layout. */
    void (*list)(const struct aggregate_op *self, const struct state_entry *entry, struct state_entry *view,
                 enum group_choice choice, struct group_list *list);
    /* After they were emitted: forgets the entry's closed groups, and moves its expiry to the next one's end. */
    bool (*evict)(const struct aggregate_op *self, struct state_entry *entry, const struct heap *heap);
    /* As in struct heap, whose owner is the operator. */
    int64_t (*closes_at)(const void *owner, struct cell cell);
};

/* For keys alone, and for tumbling and sliding windows. */
extern const struct grouping fixed_grouping;
extern const struct grouping session_grouping;

static inline void group_list_add(struct group_list *list, struct state_entry *entry, uint32_t offset,
                                  struct window_bounds window) {
    list->cells[list->count] = (struct cell){entry, offset, list->count};
    list->windows[list->count++] = window;
}

/* How many consecutive windows one entry holds. It is part of the checkpoint's format. */
uint32_t windows_per_entry(const struct window_spec *spec);
/* Makes the one group of an aggregate without keys exist, and count as touched. */
bool touch_global_group(const struct aggregate_op *self, struct error *err);
/* Update mode: evicts the closed windows of the entries that no row has touched, since `emit` will not see those. */
bool evict_untouched_windows(struct aggregate_op *self, struct error *err);

/* Binds a call of session_window(), or returns false after a diagnostic. */
bool session_window_bind(const struct step_binding *step, struct time_key *key, struct column_trait *trait);

/* As in struct heap, whose owner is the operator. */
const char *aggregate_group_text(const void *owner, const struct state_entry *entry, uint32_t offset,
                                 struct arena *arena);

static inline struct heap aggregate_heap(const struct aggregate_op *self, struct state_shard *shard,
                                         struct arena *scratch, struct error *err) {
    return (struct heap){
        shard, scratch, (int64_t)budget_largest_item(), err, self->grouping->closes_at, aggregate_group_text, self};
}

/* output.c: the calls of keyed_type that give rows. */
bool aggregate_end_input(struct op *op, enum scan_kind *kind, struct error *err);
bool aggregate_fire(struct op *op, struct piece *piece, const struct due_entries *due);
const struct type *aggregate_state_schema(const struct op *op, struct arena *arena);
struct batch *aggregate_state_rows(const struct op *op, const struct due_entries *found, struct arena *arena,
                                   struct error *err);
