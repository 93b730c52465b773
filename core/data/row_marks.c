#include "core/data/row_marks.h"

int64_t row_marks_next(const struct row_marks *marks, int64_t row) {
    for (; (size_t)row / 8 < marks->bits.length; row = (row | 63) + 1) {
        uint64_t word = row_marks_word(marks, row / 64) >> row % 64;
        if (word) return row + __builtin_ctzll(word);
    }
    return INT64_MAX;
}

struct parted_rows row_marks_part(const struct row_marks *marks, struct selection rows, int64_t first_row,
                                  struct arena *arena) {
    int64_t next = row_marks_next(marks, first_row) - first_row;
    if (!rows.count || next > rows.rows[rows.count - 1]) return (struct parted_rows){.others = rows};
    uint32_t *marked = arena_alloc(arena, rows.count * sizeof *marked), marked_count = 0;
    uint32_t *others = arena_alloc(arena, rows.count * sizeof *others), other_count = 0;
    FOR_EACH_ROW (row, rows) {
        if (UNLIKELY(row > next)) next = row_marks_next(marks, first_row + row) - first_row;
        if (UNLIKELY(row == next))
            marked[marked_count++] = row;
        else
            others[other_count++] = row;
    }
    return (struct parted_rows){{marked, marked_count}, {others, other_count}};
}
