/* Two stray quotes read like one cell with line breaks. This tells them apart, by the record's own bytes alone. */
#pragma once

#include "connectors/common/formats/csv/cells.h"

#define MERGED_ROWS_ADVICE                                                                                             \
    "if quotes are only text in this data, set quote: ''; if the lines are one cell, set multi_line: true"

static inline bool csv_has_line_break(struct str text) {
    return memchr(text.data, '\n', text.length) || memchr(text.data, '\r', text.length);
}

enum csv_lines {
    LINES_OF_CELL,
    LINES_DOUBTFUL, /* They are read as a cell, though one of the lines could be a row. */
    LINES_OF_ROWS,
};

/*
 * What the lines of `record`, which has a line break in quotes, are in a file whose rows have `cell_count` cells. That
 * is 0 for a header, whose names need not resemble the rows.
 */
enum csv_lines csv_judge_lines(struct csv_dialect dialect, struct str record, size_t cell_count);
/* Takes the first line off `rest`, whose `data` is NULL after the last. False when it already is. */
bool csv_next_line(struct str *rest, struct str *line);
