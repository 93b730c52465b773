/* Where records end. The answer depends only on the bytes from a record's start, never on how they were cut up. */
#pragma once

#include "connectors/common/formats/options.h"
#include "core/text/byte_order_mark.h"

/* Bytes of a file. A newline that is not part of it follows `end`, then ARENA_SLACK readable bytes. */
struct window {
    const char *at, *end;
    bool final;   /* The file ends at `end`. */
    bool last;    /* No more bytes will come: the file ends, or cannot be read any further. */
    int64_t line; /* That `at` is on. */
};

enum flaw {
    FLAW_NONE,
    FLAW_TOO_LONG,      /* The frame is the record's start, and its rest is still to be skipped. */
    FLAW_STRAY_QUOTE,   /* A quote opens a cell that does not close properly. The frame ends with the quote's line. */
    FLAW_ENDLESS_QUOTE, /* The same for a cell that is still open at the size limit. */
    FLAW_MERGING_QUOTE, /* The line has one of two stray quotes that would have made one record of several rows. */
    FLAW_ABOVE_HEADER,  /* A row above the header that may be data. */
    FLAW_CUT_SHORT,     /* The rest of the file could not be read. */
    FLAW_OPEN_ARRAY,    /* A top-level JSON array has no closing bracket. The frame is empty. */
};

struct frame {
    struct str text; /* Without its line break. */
    int64_t line;
    enum flaw flaw;
    bool spans_lines; /* CSV: a cell in quotes holds a line break. */
};

static inline bool is_long(enum flaw flaw) { return flaw == FLAW_TOO_LONG || flaw == FLAW_ENDLESS_QUOTE; }

/* How much of a record that is too long goes into its reject. */
#define KEPT_OF_TOO_LONG 1024

static inline void frame_mark_too_long(struct frame *frame, size_t limit) {
    frame->text.length = MIN(limit, KEPT_OF_TOO_LONG);
    frame->flaw = FLAW_TOO_LONG;
}

/* Why a record of more than `limit` bytes is rejected. */
const char *too_long_message(size_t limit, struct arena *arena);

/* A line ends with LF, CRLF or CR. */
static inline bool is_line_break(char byte) { return byte == '\n' || byte == '\r'; }

/*
 * Takes the next record, of at most `limit` bytes, off the window. False when there is none, or it takes more bytes to
 * tell. With a zeroed dialect, a record is a line.
 */
bool frame_next(struct window *window, struct csv_dialect dialect, size_t limit, struct frame *frame);
/* Skips the rest of a line. False when its end is not in the window, of which it then leaves at most a byte. */
bool frame_skip_line(struct window *window);

/* Where the passing over of a record stands. */
enum skipping {
    SKIP_NOTHING,
    SKIP_CELL_START,
    SKIP_PLAIN,
    SKIP_PLAIN_ESCAPED,
    SKIP_QUOTED,
    SKIP_ESCAPED,
    SKIP_AFTER_QUOTE
};

/*
 * For a frame with FLAW_TOO_LONG or FLAW_ENDLESS_QUOTE, right after frame_next: decides whether the lines after its
 * first are records of `cell_count` cells, as after a stray quote, or the inside of one long record. Mends the frame
 * and the window to suit, and returns how to go on.
 */
enum skipping frame_resolve_long(struct window *window, struct csv_dialect dialect, size_t cell_count, size_t limit,
                                 struct frame *frame);
/* Passes over the rest of a record, of any length. False when its end is not in the window. */
bool frame_skip_record(struct window *window, struct csv_dialect dialect, enum skipping *skipping);
