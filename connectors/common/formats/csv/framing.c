#include "connectors/common/formats/csv/framing.h"

#include "connectors/common/formats/csv/multi_line.h"
#include "connectors/common/formats/csv/read.h"

const char *csv_flaw_message(struct csv_dialect dialect, int flaw, struct arena *arena) {
    switch (flaw) {
    case FLAW_ENDLESS_QUOTE:
        return "a quoted cell does not end within max_record_size, or a quarter of memory_limit; close its quote, or "
               "raise that size";
    case FLAW_MERGING_QUOTE:
        return "this line has one of two quotes that enclose lines which look like rows; " MERGED_ROWS_ADVICE;
    case FLAW_ABOVE_HEADER: return "this row stands above the header, and may be data; if it is a title, set skip_rows";
    default: return stray_quote_message(dialect, arena);
    }
}

/* A record's scan goes as far as `horizon`: the end of the window, or one byte past the longest record. */
struct scan {
    const char *start, *horizon;
    bool limited, final; /* The horizon is the second of these; the file ends with the window. */
    struct csv_dialect dialect;
    int64_t breaks;   /* Line breaks inside the cells so far. */
    bool spans_lines; /* One of them is in quotes. */
};

enum cell_end { CELL_CLOSED, CELL_STRAY, CELL_ENDLESS, CELL_UNKNOWN };

/* `*at` is a cell's opening quote, and moves to the delimiter or line break after a cell that closes. */
static enum cell_end skip_quoted_cell(struct scan *scan, const char **at) {
    struct csv_dialect dialect = scan->dialect;
    int64_t breaks = 0;
    const char *next = *at + 1;
    for (;; next++) {
        next = scan_any(next, dialect.quote, dialect.escape, '\n', '\r');
        if (next >= scan->horizon) return scan->limited ? CELL_ENDLESS : scan->final ? CELL_STRAY : CELL_UNKNOWN;
        if (is_line_break(*next) && dialect.one_line) return CELL_STRAY;
        if (is_line_break(*next))
            breaks += *next == '\n' || next[1] != '\n';
        else if (*next == dialect.escape && next + 1 < scan->horizon &&
                 (next[1] == dialect.quote || next[1] == dialect.escape))
            next++;
        else if (*next == dialect.quote)
            break;
    }
    for (next++; next < scan->horizon && *next == ' ' && dialect.delimiter != ' ';) next++;
    size_t match = csv_delimiter_match(dialect, next, scan->horizon);
    if (match < csv_delimiter_length(dialect) && next + match == scan->horizon) {
        if (!scan->limited && !scan->final) return CELL_UNKNOWN;
        if (scan->limited) next = scan->horizon;
    }
    if (next < scan->horizon && match < csv_delimiter_length(dialect) && !is_line_break(*next)) return CELL_STRAY;
    scan->breaks += breaks;
    scan->spans_lines |= breaks > 0;
    *at = next;
    return CELL_CLOSED;
}

/* To the record's line break or the horizon; NULL when that takes more bytes. Only a cell's first quote opens. */
static const char *skip_cells(struct scan *scan, int *flaw) {
    for (const char *at = scan->start;; at = csv_skip_delimiter(scan->dialect, at, scan->horizon)) {
        if (at < scan->horizon && csv_opens_quote(scan->dialect, at)) {
            enum cell_end end = skip_quoted_cell(scan, &at);
            if (end == CELL_UNKNOWN) return NULL;
            if (end != CELL_CLOSED) {
                *flaw = end == CELL_STRAY ? FLAW_STRAY_QUOTE : FLAW_ENDLESS_QUOTE;
                return line_end(at);
            }
        } else {
            struct plain_cell cell = csv_scan_plain(scan->dialect, MIN(at, scan->horizon), scan->horizon, true);
            scan->breaks += cell.breaks;
            at = cell.end;
        }
        if (at >= scan->horizon || is_line_break(*at)) return at;
    }
}

/*
 * A short cut through the usual record with quotes, 32 bytes at a time: it is one line, and each of its quotes opens a
 * cell, closes one or is doubled. Returns its line break, or NULL for any other record.
 */
static const char *skip_regular_line(const char *at, struct csv_dialect dialect) {
    if (csv_has_own_escape(dialect) || dialect.delimiter_rest) return NULL;
    /* Bit 0 of each tells of the byte before this block. */
    uint32_t was_inside = 0, may_open = 1, was_closing = 0;
    for (;; at += 32) {
        uint32_t quotes = scan_places(at, dialect.quote), delimiters = scan_places(at, dialect.delimiter);
        uint32_t breaks = scan_places(at, '\n') | scan_places(at, '\r');
        uint32_t inside = quotes ^ was_inside; /* Becomes the parity of the quotes up to each byte. */
#pragma GCC unroll 5
        for (unsigned shift = 1; shift < 32; shift *= 2) inside ^= inside << shift;
        uint32_t closing = quotes & ~inside;
        uint32_t irregular = (quotes & inside & ~((delimiters | closing) << 1 | may_open)) |
                             ((closing << 1 | was_closing) & ~(delimiters | quotes | breaks)) | (breaks & inside);
        if (irregular & (breaks ^ (breaks - 1))) return NULL;
        if (breaks) return at + __builtin_ctz(breaks);
        was_inside = inside >> 31;
        may_open = (delimiters | closing) >> 31;
        was_closing = closing >> 31;
    }
}

/* The first line break, quote or escape. */
static inline const char *find_special(const char *at, struct csv_dialect dialect) {
    if (UNLIKELY(csv_has_own_escape(dialect)))
        return scan_any(at, '\n', '\r', (char)(dialect.quote ? dialect.quote : '\n'), dialect.escape);
    return dialect.quote ? scan_any(at, '\n', '\r', dialect.quote, '\n') : line_end(at);
}

bool csv_frame_next(struct window *window, struct csv_dialect dialect, size_t limit, struct frame *frame) {
    const char *start = window->at;
    if (start == window->end) return false;
    *frame = (struct frame){.text.data = start, .line = window->line};
    const char *stop = find_special(start, dialect);
    int64_t breaks = 0;
    if (!is_line_break(*stop)) {
        bool limited = (size_t)(window->end - start) > limit;
        struct scan scan = {start, limited ? start + limit + 1 : window->end, limited, window->final, dialect};
        const char *regular_end = skip_regular_line(start, dialect);
        stop = regular_end ? regular_end : skip_cells(&scan, &frame->flaw);
        if (!stop) return false;
        breaks = scan.breaks;
        frame->spans_lines = scan.spans_lines;
    }
    frame->text.length = (size_t)(stop - start);
    if (UNLIKELY(frame->text.length > limit)) {
        frame_mark_too_long(frame, limit);
        window->at = stop;
    } else if (!skip_line_break(window, stop)) {
        return false;
    }
    window->line += breaks;
    return true;
}

/* Nine in ten of the whole lines between `at` and `horizon` have `cell_count` cells. Blank ones do not count. */
static bool lines_are_records(const char *at, const char *horizon, struct csv_dialect dialect, size_t cell_count) {
    size_t lines = 0, records = 0;
    dialect.quote = dialect.escape = 0;
    for (const char *stop; at < horizon && (stop = line_end(at)) < horizon; at = stop + 1) {
        size_t cells = csv_count_cells(csv_cursor_of(dialect, (struct str){at, (size_t)(stop - at)}));
        lines += stop > at;
        records += cells == cell_count;
    }
    return cell_count > 1 && records && records * 10 >= lines * 9;
}

enum skipping frame_resolve_long(struct window *window, struct csv_dialect dialect, size_t cell_count, size_t limit,
                                 struct frame *frame) {
    const char *start = frame->text.data;
    if (frame->flaw == FLAW_ENDLESS_QUOTE && lines_are_records(window->at, start + limit + 1, dialect, cell_count))
        return SKIP_NOTHING;
    frame_mark_too_long(frame, limit);
    window->at = start;
    window->line = frame->line;
    return SKIP_CELL_START;
}

static enum skipping skip_byte(struct csv_dialect dialect, enum skipping skipping, char byte) {
    if (skipping == SKIP_ESCAPED) return SKIP_QUOTED;
    if (skipping == SKIP_QUOTED)
        return byte == dialect.quote ? SKIP_AFTER_QUOTE : byte == dialect.escape ? SKIP_ESCAPED : SKIP_QUOTED;
    if (skipping == SKIP_PLAIN_ESCAPED) return SKIP_PLAIN;
    if (byte == dialect.escape && csv_has_own_escape(dialect)) return SKIP_PLAIN_ESCAPED;
    /* The last byte of a longer delimiter stands for it. */
    const char *rest = dialect.delimiter_rest;
    if (byte == (rest ? rest[strlen(rest) - 1] : dialect.delimiter)) return SKIP_CELL_START;
    if (skipping == SKIP_CELL_START && byte == ' ' && dialect.spaced) return SKIP_CELL_START;
    return skipping != SKIP_PLAIN && byte == dialect.quote && dialect.quote ? SKIP_QUOTED : SKIP_PLAIN;
}

static enum skipping skip_break(struct csv_dialect dialect, enum skipping skipping) {
    if (dialect.one_line) return SKIP_NOTHING;
    if (skipping == SKIP_PLAIN_ESCAPED) return SKIP_PLAIN;
    return skipping == SKIP_QUOTED || skipping == SKIP_ESCAPED ? SKIP_QUOTED : SKIP_NOTHING;
}

bool frame_skip_record(struct window *window, struct csv_dialect dialect, enum skipping *skipping) {
    while (*skipping != SKIP_NOTHING) {
        if (window->at == window->end) return false;
        if (!is_line_break(*window->at))
            *skipping = skip_byte(dialect, *skipping, *window->at++);
        else if (!skip_line_break(window, window->at))
            return false;
        else
            *skipping = skip_break(dialect, *skipping);
    }
    return true;
}
