/* Where records end. The answer depends only on the bytes from a record's start, never on how they were cut up. */
#pragma once

#include "core/base/arena.h"
#include "core/text/byte_order_mark.h"
#include "core/text/text_scan.h"

/* Bytes of a file. A newline that is not part of it follows `end`, then ARENA_SLACK readable bytes. */
struct window {
    const char *at, *end;
    bool final;   /* The file ends at `end`. */
    bool last;    /* No more bytes will come: the file ends, or cannot be read any further. */
    int64_t line; /* That `at` is on. */
};

enum {
    FLAW_NONE,
    FLAW_TOO_LONG,  /* The frame is the record's start, and its rest is still to be skipped. */
    FLAW_CUT_SHORT, /* The rest of the file could not be read. */
    FLAW_OF_FORMAT, /* The first of a format's own. */
};

struct frame {
    struct str text; /* Without its line break. */
    int64_t line;
    int flaw;
    bool spans_lines; /* A quoted value holds a line break. */
};

/* How much of a record that is too long goes into its reject. */
#define KEPT_OF_TOO_LONG 1024

static inline void frame_mark_too_long(struct frame *frame, size_t limit) {
    frame->text.length = MIN(limit, KEPT_OF_TOO_LONG);
    frame->flaw = FLAW_TOO_LONG;
}

/* A line ends with LF, CRLF or CR. */
static inline bool is_line_break(char byte) { return byte == '\n' || byte == '\r'; }

static inline const char *line_end(const char *at) { return scan_any(at, '\n', '\r', '\n', '\r'); }

/* Moves the window past the line break at `stop`, unless the next byte could still belong to it. */
static inline bool skip_line_break(struct window *window, const char *stop) {
    size_t left = (size_t)(window->end - stop);
    if (UNLIKELY(left <= (*stop == '\r')) && !window->final) return false;
    window->at = stop + MIN(left, 1 + (size_t)(stop[0] == '\r' && stop[1] == '\n'));
    window->line++;
    return true;
}

/* Skips the rest of a line. False when its end is not in the window, of which it then leaves at most a byte. */
static inline bool frame_skip_line(struct window *window) {
    window->at = line_end(window->at);
    return skip_line_break(window, window->at);
}
