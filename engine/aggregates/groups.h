/*
 * A state entry's value as a row of cells, one for each group, and the work on all the accumulators of a cell.
 *
 * A cell has three parts. First come a session's bounds, in a session window only. Second, once `compute` has been
 * edited, comes a bit for each accumulator. It is set if the accumulator was added after the group began: having missed
 * rows, it gives null. Last come the accumulators, sorted by definition.
 */
#pragma once

#include "engine/aggregates/accumulator.h"

struct window_bounds {
    int64_t start_us, end_us;
};

#define NOT_STORED UINT32_MAX

/* Where the current accumulators are in the cells of one layout, which may be an earlier one. */
struct cell_layout {
    uint32_t cell_size;
    uint32_t missed_size; /* Bytes of the bits for missed rows. */
    struct stored_place {
        uint32_t offset; /* Or NOT_STORED. */
        uint32_t bit;
        uint32_t narrow_size; /* Its size, if it was stored in another form for a narrower integer; else 0. */
        bool is_empty;        /* It was stored in another form for a column that had no value yet. */
    } * places;
    /* The accumulators that it has and the current layout lacks, if they may have chunks. */
    struct dropped_place {
        uint32_t offset, bit;
        accumulator_release *release;
    } * dropped;
    size_t dropped_count;
};

struct groups {
    /* Set at bind time. */
    const char *step_id;
    struct accumulator *accumulators; /* Sorted by definition. */
    size_t count;
    struct accumulator *shortcuts; /* See functions.h. Their results follow those of the accumulators. */
    size_t shortcut_count;
    bool sessions;

    /* Set by layouts_load. */
    struct cell_layout *layouts;
    uint32_t layout; /* The current one, which is the last. */
    uint32_t cell_size;
    bool has_blobs, has_chunks;
};

static inline uint32_t groups_bounds_size(const struct groups *groups) {
    return groups->sessions ? sizeof(struct window_bounds) : 0;
}

/* Where cell `index` of a value in the current layout starts; for its `room`, where the cells end. */
static inline uint32_t groups_cell_offset(const struct groups *groups, uint32_t index) {
    return (uint32_t)sizeof(struct group_header) + index * groups->cell_size;
}

/* Rewrites an open entry with `room` cells and no garbage. */
void groups_repack(const struct groups *groups, struct state_entry *entry, uint32_t room, const struct heap *heap);
/* Rewrites a value of an earlier layout in the current one. */
bool groups_convert(const struct groups *groups, struct state_entry *entry, const struct heap *heap);

/* Opens an entry from state_upsert: marks it changed, in the current layout. A new one has zeros for `room` cells. */
static inline bool groups_open(const struct groups *groups, struct state_entry *entry, bool created, uint32_t room,
                               const struct heap *heap) {
    if (created)
        *group_header(entry) = (struct group_header){.layout = groups->layout, .room = room};
    else if (LIKELY(group_header(entry)->layout == groups->layout))
        state_touch(heap->shard, entry);
    else
        return groups_convert(groups, entry, heap);
    return true;
}

/* For reading only: the entry, or when its layout is an earlier one, a copy in the current one. */
struct state_entry *groups_view(const struct groups *groups, struct state_entry *entry, struct arena *arena);
/* The entry that groups_view was given. */
const struct state_entry *groups_stored_entry(const struct state_entry *view);
/* Sessions: copies `count` cells of `from`, which is in the current layout, after the last cell of an open entry. */
void groups_append(const struct groups *groups, struct state_entry *entry, const struct state_entry *from,
                   uint32_t first, uint32_t count, const struct heap *heap);
/* Sessions: deletes the chunks of a cell that will not be read again. Those of other groups expire. */
bool groups_release(const struct groups *groups, struct cell cell, const struct heap *heap);
/* Empties a cell of an open entry. */
void groups_clear(const struct groups *groups, struct state_entry *entry, uint32_t index);
/* Compacts an open entry's blobs if over a quarter of the value is garbage. No cell moves. */
void groups_tidy(const struct groups *groups, struct state_entry *entry, const struct heap *heap);

/* Evaluates every accumulator's arguments. Rows may fail in `eval`; the caller leaves those out of its cells. */
struct accumulator_input *groups_evaluate(const struct groups *groups, struct eval *eval, struct selection rows);
/* The bytes of the rows' strings and nested values that a cell may keep a copy of. */
uint64_t groups_input_bytes(const struct groups *groups, const struct accumulator_input *inputs);
/* Makes the inputs ready for groups_update, which copies those bytes. More rows may fail. */
void groups_prepare(const struct groups *groups, struct eval *eval, struct selection rows,
                    struct accumulator_input *inputs);
/* The bytes of a column's values, or 0 if they are numbers or the like. */
uint64_t variable_bytes(const struct column *column, struct selection rows);

bool groups_update(const struct groups *groups, const struct accumulator_input *inputs, const struct cell *cells,
                   size_t count, const struct heap *heap);
/* It releases `from`. */
bool groups_merge(const struct groups *groups, struct cell into, struct cell from, const struct heap *heap);

static inline size_t groups_result_count(const struct groups *groups) { return groups->count + groups->shortcut_count; }
static inline const struct accumulator *groups_result(const struct groups *groups, size_t index) {
    return index < groups->count ? &groups->accumulators[index] : &groups->shortcuts[index - groups->count];
}

/*
 * How many of the first cells have results that are small enough together: at least one, or 0 after an error, if that
 * one's cannot fit in memory. `wanted` has a flag for each result.
 */
size_t groups_at_once(const struct groups *groups, const bool *wanted, const struct cell *cells, size_t count,
                      const struct heap *heap);
/*
 * Result `index`, in a column with the slots of eval->batch, or NULL after an error. Rows may fail in `eval`, whose
 * arena is the heap's.
 */
struct column *groups_results(const struct groups *groups, size_t index, const struct cell *cells, size_t count,
                              struct eval *eval, const struct heap *heap);
