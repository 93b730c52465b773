#include "connectors/common/formats/csv/multi_line.h"

#include "core/text/number_text.h"

bool csv_next_line(struct str *rest, struct str *line) {
    if (!rest->data) return false;
    const char *end = rest->data + rest->length, *stop = line_end(rest->data);
    *line = (struct str){rest->data, (size_t)(stop - rest->data)};
    const char *next = stop + 1 + (stop + 1 < end && stop[0] == '\r' && stop[1] == '\n');
    *rest = stop < end ? (struct str){next, (size_t)(end - next)} : (struct str){0};
    return true;
}

enum look { LOOK_NONE, LOOK_FIGURE, LOOK_TEXT };

/* Only so many cells are compared. */
#define COMPARED_CELLS 64

/* The record when it is read as one. */
struct merged {
    struct csv_dialect dialect;
    size_t count, quoted, bare;
    uint8_t looks[COMPARED_CELLS]; /* LOOK_NONE for a cell that is empty or has a line break. */
    bool padded;                   /* A cell starts with a space. */
};

static enum look look_of(struct str text) {
    if (!str_trim_blanks(text).length || csv_has_line_break(text)) return LOOK_NONE;
    return csv_is_figure(text) ? LOOK_FIGURE : LOOK_TEXT;
}

static struct merged read_merged(struct csv_dialect dialect, struct str record) {
    struct merged merged = {dialect};
    struct csv_cursor cursor = csv_cursor_of(dialect, record);
    for (struct csv_cell cell; csv_next_cell(&cursor, NULL, &cell); merged.count++) {
        if (merged.count < COMPARED_CELLS) merged.looks[merged.count] = (uint8_t)look_of(cell.text);
        merged.quoted += cell.quoted;
        merged.bare += !cell.quoted && cell.text.length;
        merged.padded |= !cell.quoted && cell.text.length && cell.text.data[0] == ' ';
    }
    return merged;
}

static struct csv_cursor cursor_of_line(struct csv_dialect dialect, struct str line) {
    struct csv_cursor cursor = csv_cursor_of(dialect, line);
    cursor.lenient = true;
    return cursor;
}

/*
 * Positive when the line's cells resemble the record's. A space after a delimiter is prose: `Leeds, UK`. The last line
 * of a real cell ends like the record too, so it must also start like it.
 */
static int resemblance(const struct merged *merged, struct str line, bool compares_looks) {
    struct csv_cursor cursor = cursor_of_line(merged->dialect, line);
    int score = !compares_looks;
    bool starts_unlike = false;
    struct csv_cell cell;
    for (size_t i = 0; i < COMPARED_CELLS && csv_next_cell(&cursor, NULL, &cell); i++) {
        enum look look = look_of(cell.text);
        if (look && !cell.quoted && cell.text.data[0] == ' ' && !merged->padded)
            score--;
        else if (compares_looks && look && merged->looks[i])
            score += look == merged->looks[i] ? 1 : -1;
        starts_unlike |= i == 0 && score < 0;
    }
    return starts_unlike ? MIN(score, 0) : score;
}

enum csv_lines csv_judge_lines(struct csv_dialect dialect, struct str record, size_t cell_count) {
    struct merged merged = read_merged(dialect, record);
    bool is_header = !cell_count;
    if (is_header) cell_count = merged.count;
    if (cell_count == 1) return LINES_DOUBTFUL;
    /* A program that quotes every cell leaves no stray quotes. */
    if (merged.count == cell_count && merged.quoted > 1 && !merged.bare) return LINES_OF_CELL;

    size_t lines = 0, rows = 0, count = 0;
    bool is_doubtful = false;
    for (struct str rest = record, line; csv_next_line(&rest, &line); lines += line.length > 0) {
        count = csv_count_cells(cursor_of_line(dialect, line));
        int score = count == cell_count ? resemblance(&merged, line, !is_header && merged.count == cell_count) : -1;
        rows += score > 0;
        is_doubtful |= lines && score >= 0;
    }
    /* Quotes that open and close in different columns leave a record that could not be read anyway. */
    bool are_rows = merged.count > cell_count ? rows * 2 >= lines
                                              : (count == merged.count || count == cell_count) && rows * 2 > lines;
    return are_rows ? LINES_OF_ROWS : is_doubtful ? LINES_DOUBTFUL : LINES_OF_CELL;
}
