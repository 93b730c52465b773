/* The syntax of a CSV record: delimiters, quotes and escapes. A line break and readable slack follow each record. */
#pragma once

#include "connectors/common/formats/csv/options.h"
#include "connectors/common/formats/records/framing.h"

/* Spark's, MySQL's and Hive's way. Such an escape works outside quotes too. */
static inline bool csv_has_own_escape(struct csv_dialect dialect) { return dialect.escape != dialect.quote; }

/* The text format of PostgreSQL, MySQL and Hive: null is `\N`, so an empty cell is the empty string. */
static inline bool csv_is_dump(struct csv_dialect dialect) { return !dialect.quote && dialect.escape == '\\'; }

static inline bool csv_opens_quote(struct csv_dialect dialect, const char *cell) {
    return *cell == dialect.quote && dialect.quote;
}

static inline size_t csv_delimiter_length(struct csv_dialect dialect) {
    return dialect.delimiter_rest ? 1 + strlen(dialect.delimiter_rest) : 1;
}

/* How many of the bytes before `end` agree with the delimiter's. */
size_t csv_delimiter_match(struct csv_dialect dialect, const char *at, const char *end);

static inline bool csv_is_delimiter(struct csv_dialect dialect, const char *at, const char *end) {
    return csv_delimiter_match(dialect, at, end) == csv_delimiter_length(dialect);
}

/* From the end of a cell to the start of the next, or to past the record. */
static inline const char *csv_skip_delimiter(struct csv_dialect dialect, const char *at, const char *end) {
    if (UNLIKELY(dialect.delimiter_rest) && at < end) at += strlen(dialect.delimiter_rest);
    return UNLIKELY(dialect.spaced) && at < end && at[1] == ' ' ? at + 2 : at + 1;
}

/* The extent of a cell without quotes. */
struct plain_cell {
    const char *end;
    bool has_escapes;
    int64_t breaks; /* Line breaks that are escaped. */
};

/* A message may hold line breaks anywhere, so only framing passes `ends_at_break`. */
struct plain_cell csv_scan_plain(struct csv_dialect dialect, const char *at, const char *end, bool ends_at_break);

struct csv_cell {
    struct str text;
    bool quoted; /* Or escaped, so that it spells no null. */
};

/*
 * Reads the cell at `at` of a record that ends at `end`, and returns its end: a delimiter or `end`. NULL when its
 * quotes do not close properly. Without an arena, escapes stay in the text.
 */
const char *csv_read_cell(struct csv_dialect dialect, const char *at, const char *end, struct arena *arena,
                          struct csv_cell *cell);

/* The cells of one record, in turn. */
struct csv_cursor {
    struct csv_dialect dialect;
    const char *at, *end;
    bool lenient;   /* A quote that does not close properly is text. */
    bool has_stray; /* Otherwise, it ends the cells and sets this. */
};

static inline struct csv_cursor csv_cursor_of(struct csv_dialect dialect, struct str record) {
    return (struct csv_cursor){dialect, record.data, record.data + record.length};
}

/* False after the last cell. `arena` is as for csv_read_cell. */
bool csv_next_cell(struct csv_cursor *cursor, struct arena *arena, struct csv_cell *cell);
size_t csv_count_cells(struct csv_cursor cursor);
/* Whether the record has only delimiters, spaces and tabs, as a spreadsheet saves an empty row. */
bool csv_is_blank(struct csv_dialect dialect, struct str record);
/* Digits without a letter: a number, a date or a time in some spelling. */
bool csv_is_figure(struct str text);
