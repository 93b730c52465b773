/*
 * Rows as an aligned table for a terminal. A row is first made into a line of cells: each cell is 'l' or 'r' for its
 * alignment, its printable text, and a tab, or a newline after the last. Lines are then measured, and then drawn.
 */
#pragma once

#include "core/base/buffer.h"

/* Control characters and invalid bytes become escapes, and text wider than `max_width` ends in an ellipsis. */
void cell_append(struct buffer *line, struct str text, bool align_right, size_t max_width, bool last);

/* Zeroed, it has no columns. */
struct table_layout {
    size_t *widths;
    size_t count;
};

void table_layout_free(struct table_layout *layout);
/* Widens the columns to fit these lines of cells. */
void table_measure(struct table_layout *layout, struct str lines);
void table_draw_rule(const struct table_layout *layout, struct buffer *out);
/* The lines must have been measured. */
void table_draw_rows(const struct table_layout *layout, struct str lines, struct buffer *out);
