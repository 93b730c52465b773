/* One column of values. It lives in an arena, and is read-only once it has been passed to the next step. */
#pragma once

#include "core/base/str.h"
#include "core/data/type.h"

struct span {
    uint32_t start, count;
};

/*
 * A null slot holds zero, and the fields of a null STRUCT are null. Strings are views: of the input where that is
 * possible, else of the arena. A slot that no selection names holds anything.
 */
struct column {
    const struct type *type;
    uint32_t size;  /* Slots. */
    uint32_t taken; /* ARRAY and MAP: slots of the children that spans have taken. */
    uint8_t *valid; /* One byte a slot: 1 for a value, 0 for null. */
    union {
        void *values;
        int64_t *i64;
        double *f64;
        int128_t *i128;
        struct str *str;
        struct span *spans;
    };
    struct column *children; /* One for each of type->fields. A STRUCT's share its slot numbers. */
};

/* A selection vector: the slots that are rows, in rising order. */
struct selection {
    const uint32_t *rows;
    uint32_t count;
};

#define FOR_EACH_ROW(row, selection)                                                                                   \
    for (uint32_t row##_index = 0, row; row##_index < (selection).count && ((row) = (selection).rows[row##_index], 1); \
         row##_index++)

/* 0, 1, ... count - 1. */
struct selection selection_all(struct arena *arena, uint32_t count);
/* The slots below `count` whose failure is NULL. */
struct selection selection_without(struct arena *arena, const char *const *failures, uint32_t count);
/* Splits `rows` into `count` selections: its i-th row goes to number groups[i], or for NO_ROW to none. */
struct selection *selection_split(struct arena *arena, struct selection rows, const uint32_t *groups, size_t count);

/* Of one of `values`; 0 for a STRUCT. */
size_t column_value_size(const struct type *type);
/* Every slot starts null. */
struct column *column_new(struct arena *arena, const struct type *type, uint32_t size);
/* Adds null slots until there are at least `size`. Pointers to the values and to `valid` go stale. */
void column_grow(struct arena *arena, struct column *column, uint32_t size);
/*
 * Makes `row` of an ARRAY or MAP valid and gives it `count` more null elements; returns the first one's slot.
 * A row may be extended again until another row is. The children's values may move.
 */
uint32_t column_extend(struct arena *arena, struct column *column, uint32_t row, uint32_t count);
void column_set_null(struct column *column, uint32_t row);

static inline void column_set_i64(struct column *column, uint32_t row, int64_t value) {
    column->i64[row] = value;
    column->valid[row] = 1;
}
static inline void column_set_f64(struct column *column, uint32_t row, double value) {
    column->f64[row] = value;
    column->valid[row] = 1;
}
static inline void column_set_i128(struct column *column, uint32_t row, int128_t value) {
    column->i128[row] = value;
    column->valid[row] = 1;
}
static inline void column_set_str(struct column *column, uint32_t row, struct str value) {
    column->str[row] = value;
    column->valid[row] = 1;
}

/* Copies one value, nested ones in full, into a column from column_new. Strings stay views of the same bytes. */
void column_copy_value(struct arena *arena, struct column *to, uint32_t to_row, const struct column *from,
                       uint32_t from_row);
/* The same, but the bytes of strings are copied into `arena` too, so that the value outlives `from`. */
void column_keep_value(struct arena *arena, struct column *to, uint32_t to_row, const struct column *from,
                       uint32_t from_row);

#define NO_ROW UINT32_MAX
/* A column whose slot i is slot rows[i] of `from`, or null for NO_ROW. It shares strings and elements with `from`. */
struct column *column_gather(struct arena *arena, const struct column *from, const uint32_t *rows, uint32_t count);

/* Spark's order: null first, NaN equal to itself and above all numbers, -0.0 equal to 0.0. Not for MAP. */
int column_compare(const struct column *a, uint32_t a_row, const struct column *b, uint32_t b_row);
