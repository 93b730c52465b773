/* Some rows of one file, as a bit for each. */
#pragma once

#include "core/base/buffer.h"
#include "core/data/column.h"

/* Zeroed, it has none. */
struct row_marks {
    struct buffer bits; /* Whole words, as far as the last mark. */
    int64_t count;
};

static inline void row_marks_free(struct row_marks *marks) { buffer_free(&marks->bits); }
#define AUTO_ROW_MARKS CLEANUP(row_marks_free)

/* The marks of the 64 rows from 64 * index on. */
static inline uint64_t row_marks_word(const struct row_marks *marks, int64_t index) {
    return (size_t)index < marks->bits.length / sizeof(uint64_t) ? ((const uint64_t *)marks->bits.data)[index] : 0;
}

static inline bool row_is_marked(const struct row_marks *marks, int64_t row) {
    return row_marks_word(marks, row / 64) >> row % 64 & 1;
}

static inline void row_mark(struct row_marks *marks, int64_t row) {
    while (marks->bits.length <= (size_t)row / 8) buffer_append(&marks->bits, &(uint64_t){0}, sizeof(uint64_t));
    marks->count += !row_is_marked(marks, row);
    ((uint64_t *)marks->bits.data)[row / 64] |= UINT64_C(1) << row % 64;
}

/* The first marked row from `row` on, or INT64_MAX. */
int64_t row_marks_next(const struct row_marks *marks, int64_t row);

struct parted_rows {
    struct selection marked, others;
};

/* `rows` are slots of a batch whose slot 0 is `first_row`. */
struct parted_rows row_marks_part(const struct row_marks *marks, struct selection rows, int64_t first_row,
                                  struct arena *arena);
