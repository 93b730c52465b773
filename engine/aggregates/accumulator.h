/*
 * An accumulator is one bound call of an aggregate function, such as sum(price). Its running state is plain bytes in a
 * cell, which is one group's part of a state entry. The bytes are all zero until the first row, and are part of the
 * checkpoint's format.
 */
#pragma once

#include "engine/aggregates/blob.h"
#include "engine/expr/expr.h"

#define MAX_ACCUMULATOR_BLOBS 2
#define CACHE_LINE 64

struct accumulator {
    const struct accumulator_kind *kind;
    const struct type *type; /* Of the result. */
    const char *label;       /* For messages: "sum(price)". */
    const char *call;        /* The call in canonical form: "sum(price)". */
    /* `call` with the argument types, "sum(price) of bigint". It says what the stored bytes mean. */
    const char *definition;
    bool from_secret; /* As in struct field. */

    const struct expr *filter; /* Or NULL. */
    const struct expr **args;  /* Those that are evaluated for each row. */
    size_t arg_count;
    size_t first_strict;  /* A row is left out when this argument or a later one is null. */
    int variant;          /* From the function's row in the table. */
    const void *settings; /* The kind's own. */
    uint32_t offset;      /* In a cell. */
    uint32_t number;      /* Among the accumulators of a cell. */
};

/* One batch's arguments, as one accumulator wants them. */
struct accumulator_input {
    struct column **args;
    struct selection rows; /* Those that pass the filter, and have no null that leaves them out. */
    const void *prepared;  /* The kind's own. */
    const uint8_t *take;   /* For each slot, whether it goes in. NULL when every row does. */
};

/* Deletes what the state, which lies in the entry's `value`, has outside the entry and would not expire. */
typedef bool accumulator_release(char *value, void *state, const struct heap *heap);

/*
 * A kind sets `add` or `update`, `combine` or `merge`, and `result` or `read`. The first of each pair is the simpler
 * one. The second may grow blobs or use chunks, and so may fail. The caller of `update` and `merge` rewinds the heap's
 * scratch arena.
 */
struct accumulator_kind {
    uint32_t size; /* A multiple of 8. */
    uint32_t blob_count, blob_offsets[MAX_ACCUMULATOR_BLOBS];
    bool keeps_args; /* It may store a row's arguments, however large they are. */

    /* Optional: the work that needs no state, and so runs in parallel. It may fail rows, and returns those to add. */
    struct selection (*prepare)(const struct accumulator *self, struct eval *eval, struct selection rows,
                                struct accumulator_input *input);
    /* Adds each cell's row to that cell, in order. */
    void (*add)(const struct accumulator *self, const struct accumulator_input *input, const struct cell *cells,
                size_t count);
    bool (*update)(const struct accumulator *self, const struct accumulator_input *input, const struct cell *cells,
                   size_t count, const struct heap *heap);
    /* When two sessions merge: adds all that `from`, another cell of the same entry, has seen. */
    void (*combine)(void *into, const void *from);
    bool (*merge)(const struct accumulator *self, struct cell into, struct cell from, const struct heap *heap);
    /* Sets the cell's row of `out`, which starts null and keeps no view of the entry. It may fail the row. */
    void (*result)(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval);
    bool (*read)(const struct accumulator *self, struct cell cell, struct column *out, const struct heap *heap);
    /* For a result that may be much larger than the entry: about how much memory it takes. */
    uint64_t (*result_bytes)(const struct accumulator *self, struct cell cell);
    accumulator_release *release; /* For a kind that uses chunks. */
    /*
     * Optional, for a call on one number whose column has widened: fills the zeroed `state` from the `stored` state,
     * which was written when the argument was a narrower integer.
     */
    void (*from_integer)(const struct accumulator *self, const void *stored, uint32_t stored_size, void *state);
};

static inline void *accumulator_state(const struct accumulator *self, struct cell cell) {
    return cell.entry->value + cell.offset + self->offset;
}

static inline struct blob_ref accumulator_blob(const struct accumulator *self, struct cell cell, size_t index) {
    return (struct blob_ref){cell.entry, cell.offset + self->offset + self->kind->blob_offsets[index]};
}

/* Exchanges the states of two cells of one entry, so that a merge can add the smaller to the larger. */
static inline void accumulator_swap(const struct accumulator *self, struct cell a, struct cell b) {
    char *left = accumulator_state(self, a), *right = accumulator_state(self, b);
    for (size_t i = 0; i < self->kind->size; i++) {
        char byte = left[i];
        left[i] = right[i];
        right[i] = byte;
    }
}
