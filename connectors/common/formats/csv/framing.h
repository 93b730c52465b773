/* Where the records of CSV end. */
#pragma once

#include "connectors/common/formats/csv/cells.h"

enum {
    /* A quoted cell does not close properly. The frame ends with the quote's line. */
    FLAW_STRAY_QUOTE = FLAW_OF_FORMAT,
    FLAW_ENDLESS_QUOTE, /* The same for a cell that is still open at the size limit. */
    FLAW_MERGING_QUOTE, /* The line has one of two stray quotes that would have made one record of several rows. */
    FLAW_ABOVE_HEADER,  /* A row above the header that may be data. */
};

static inline bool is_long(int flaw) { return flaw == FLAW_TOO_LONG || flaw == FLAW_ENDLESS_QUOTE; }

/* Why a record with one of these flaws is rejected. */
const char *csv_flaw_message(struct csv_dialect dialect, int flaw, struct arena *arena);
/* Takes the next record, of at most `limit` bytes, off the window. False when the window has no whole one. */
bool csv_frame_next(struct window *window, struct csv_dialect dialect, size_t limit, struct frame *frame);

/* Where the skipping of a record stands. */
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
 * For a frame with FLAW_TOO_LONG or FLAW_ENDLESS_QUOTE, right after csv_frame_next: decides whether the lines after its
 * first are records of `cell_count` cells, as after a stray quote, or the inside of one long record. Mends the frame
 * and the window to suit, and returns how to go on.
 */
enum skipping frame_resolve_long(struct window *window, struct csv_dialect dialect, size_t cell_count, size_t limit,
                                 struct frame *frame);
/* Skips the rest of a record, of any length. False when its end is not in the window. */
bool frame_skip_record(struct window *window, struct csv_dialect dialect, enum skipping *skipping);
