/*
 * What `merge` means on every target. A sink spools its changes through these functions, and at `publish` reads them
 * back as one change for each key. The target then does only this:
 *
 *   - A row of the table with that key is replaced, or removed for a delete, if merge_wins.
 *   - A change that is no delete, and whose key no row has, is inserted.
 *   - A partial change leaves some columns as they were. It comes with the `earlier` changes that have values for them.
 *
 * Deleted keys are remembered in the checkpoint, and changes that lose against them insert nothing.
 */
#pragma once

#include "connectors/common/staging/spool.h"

struct expr;
struct merge_split;
struct row_record;

struct merge_options {
    struct snippet_list key, sequence_by, except;
    struct snippet delete_when;
    int64_t keep_deletes_us;
};

extern const struct option_def merge_option_defs[];

/* The row of a sink's option table, for a `const struct merge_options *` at that offset. */
#define MERGE_OPTION(field_offset)                                                                                     \
    {                                                                                                                  \
        .name = "merge", .type = OPT_SECTION, .offset = (field_offset), .table = merge_option_defs,                    \
        .size = sizeof(struct merge_options),                                                                          \
        .doc = "Takes each row as a change to the table's row with the same key: an insert, an update or a delete."    \
    }

/* Columns of the table, by their place in `schema`. None of them is nested, and no change has a null in one. */
struct merge_shape {
    const struct type *schema; /* The sink's columns, less `except`. */
    size_t key_count, sequence_count;
    const size_t *key;
    const size_t *sequence; /* None when the later change wins, or when the checkpoint has done the comparing. */
};

static inline bool merge_is_key(const struct merge_shape *shape, size_t column) {
    for (size_t i = 0; i < shape->key_count; i++)
        if (shape->key[i] == column) return true;
    return false;
}

static inline bool merge_is_sequence(const struct merge_shape *shape, size_t column) {
    for (size_t i = 0; i < shape->sequence_count; i++)
        if (shape->sequence[i] == column) return true;
    return false;
}

/* Counts through the key's columns, and then the sequence's. */
static inline size_t merge_compared_column(const struct merge_shape *shape, size_t i) {
    return i < shape->key_count ? shape->key[i] : shape->sequence[i - shape->key_count];
}

struct merge {
    struct merge_shape shape;
    const bool *is_key; /* For each of the sink's columns, whether it is in the key or the sequence. */

    /* The rest is private. A spooled row is the table's columns, any `hidden` sequence, and whether it deletes. */
    const struct type *spooled;
    const size_t *inputs; /* For each spooled column but the last, its place in the sink's. */
    size_t hidden_count;
    const struct expr *delete_when;
    int64_t keep_deletes_us;
};

/* NULL after a diagnostic. */
struct merge *merge_bind(const struct connector_binding *binding, const struct merge_options *options);

/*
 * For `encode`. Rejects the rows with a null key or sequence, or whose `delete_when` fails, and returns the others:
 * the columns of shape.schema first, and last a BOOLEAN that is true for a delete. A target may narrow that, and
 * spools it as a record of row_spool.h.
 */
struct batch *merge_changes_of(const struct merge *merge, struct piece *piece, const struct batch *batch);
/* Appends to `receipt`; nothing when there was no change. The functions below take exactly those bytes. */
bool merge_stage(const struct merge *merge, struct spool *spool, struct buffer *receipt, struct error *err);

/* At most one change for each key. Its shape is the one it was staged with, whatever the file says now. */
struct merge_round {
    struct merge_shape shape;
    const struct batch *changes;  /* Of shape.schema. The selection is never empty, and may leave slots out. */
    const uint8_t *deletes;       /* For each slot. */
    const uint64_t *numbers;      /* For each slot, its place among the batch's rows, for a refusal. */
    const struct str *provenance; /* For each slot, likewise. */
    const struct change_set *set;

    /* These are NULL when no change is partial. */
    uint8_t *const *unchanged; /* For each slot, NULL or a flag for each column. Such a column is null in `changes`. */
    /*
     * For each slot, NO_ROW or a slot that is not selected: the key's change before it, which leaves only the columns
     * that both leave. A target applies a key's changes from the earliest on, or asks merge_values_of which count.
     */
    const uint32_t *earlier;
    atomic_bool *had_no_value; /* For merge_note_insert. */

    /* NULL, or for each selected slot: it loses against a remembered delete, so it must not be inserted. */
    const bool *was_deleted;

    size_t bucket; /* Of the reading's `split`. */
};

static inline bool merge_leaves(const struct merge_round *round, uint32_t slot, size_t column) {
    return round->unchanged && round->unchanged[slot] && round->unchanged[slot][column];
}

/* For a target that finds out only at `publish` which columns it holds. */
struct merge_filter {
    const struct type *held; /* From merge_target_columns. */
    /* Replaces the record's rows by those that the target takes, as `spooled`. `first` is the number of its slot 0. */
    bool (*admit)(const void *context, struct arena *arena, struct row_record *record, const struct type *spooled,
                  uint64_t first, struct error *err);
    const void *context;
};

struct merge_reading {
    const struct spool *spool;
    struct commit_marker marker;
    struct str receipt;
    size_t round_bytes; /* The most that a round's changes may hold, however high memory_limit is. */
    const struct time_zone *zone;
    const struct merge_filter *filter; /* Or NULL. */
    /* The table may have got a deleted row back, by a restore. So changes that lose against a delete come too. */
    bool may_undelete;
    size_t table_columns; /* Optional: how many the target makes of each change. */

    /*
     * Usually a new round starts whenever one is full, and a key may come again in it. A target that must get each key
     * once sets `is_too_large`. If the batch is, no round is visited, and the target then reads it with a `split`.
     */
    bool *is_too_large;
    const struct merge_split *split;
};

/* How much of a round is taken by `count` changes that hold `bytes`: 1 for all of it. */
double merge_round_share(const struct merge_reading *reading, size_t column_count, size_t count, size_t bytes);

/*
 * For `publish`, any number of times. Rounds must be applied in order. What they leave in the checkpoint, refusals
 * included, is durable when it returns.
 */
typedef bool merge_visitor(void *context, const struct merge_round *round, struct error *err);
bool merge_read(const struct merge_reading *reading, merge_visitor *visit, void *context, struct error *err);
/*
 * For a visitor, on its own thread: the target does not take this selected change. Further rounds then bring the key's
 * other changes. The change goes to `rejects` or, if it has `earlier` ones, comes again by itself.
 */
bool merge_refuse(const struct connector_context *context, const struct merge_round *round, uint32_t change,
                  const char *message, struct error *err);

/* Some of `columns`, by their places. */
struct column **columns_at(struct arena *arena, struct column *const *columns, const size_t *places, size_t count);

/*
 * These two look at rows of the table, from any thread. `key` and `sequence` are their columns in the shape's order,
 * with the shape's types. For each of `size` slots, merge_find gives the slot of the change with that key, or NO_ROW.
 */
uint32_t *merge_find(const struct merge_round *round, struct arena *arena, struct column *const *key,
                     struct selection rows, uint32_t size);
/* Whether the change's sequence is at least the row's, in which a null is lowest. */
bool merge_wins(const struct merge_round *round, uint32_t change, struct column *const *sequence, uint32_t row);

/* The combined effect of a winning change and the partial changes before it. */
struct merge_values {
    uint32_t slot;     /* The earliest that counts. It says which columns are left as they were. */
    uint32_t deletion; /* NO_ROW, or a delete before that one, so that nothing is left of the table's row. */
};
/* `sequence` and `row` are as for merge_wins; NULL for a key that no row has. */
struct merge_values merge_values_of(const struct merge_round *round, uint32_t change, struct column *const *sequence,
                                    uint32_t row);
/* Any thread: the slot's values became a new row, so the columns that it leaves are null. merge_read warns of that. */
void merge_note_insert(const struct merge_round *round, uint32_t slot);
/* The message for such a column. */
const char *merge_no_value_text(struct arena *arena, const char *column);
