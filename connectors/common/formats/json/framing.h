/*
 * Where the records of a JSON file end: lines, documents over several lines, documents side by side, and the elements
 * of top-level arrays. It follows only quotes and brackets; whether a record is valid is the decoder's business.
 */
#pragma once

#include "connectors/common/formats/records/framing.h"
#include "core/base/budget.h"

/* A top-level array has no closing bracket. The frame is empty. */
enum { FLAW_OPEN_ARRAY = FLAW_OF_FORMAT };

/* A longer line is not waited for, since it may be a whole file of documents side by side, all framed at once. */
#define JSON_LINE_MAX budget_share(256, (size_t)1 << 20)
#define JSON_USUAL_LINE_MAX (LEAST_WORKING_BYTES / 256) /* So that the usual line need not ask the budget. */
#define JSON_TRACKED_DEPTH 256

/* A line break in a record, counted from the record's start. */
struct json_place {
    size_t offset;
    int64_t breaks; /* Before it. */
};

/* How far the scan of one record has come, so that it goes on there when more bytes arrive. */
struct json_progress {
    struct json_place here;
    struct json_place line_end; /* After the last line that had any text. */
    struct json_place fallback; /* Before a line that looks like the next record; an offset of 0 for none. */
    size_t depth, fallback_depth;
    size_t comma;  /* The offset of one after the record, as some loggers end each line; 0 for none. */
    size_t indent; /* Of the record's first line. */
    uint64_t arrays[JSON_TRACKED_DEPTH / 64]; /* A bit for each open bracket that is an array's. */
    char last;                                /* The last byte outside strings that is no space. */
    bool in_string, escaped, after_cr;
    bool ended_in_string; /* The last line ended inside a string. */
    bool junk;            /* It is not one bracketed value, so it goes on to the end of a line. */
    bool spans;           /* It has a second line. */
    bool flat;            /* Its inner lines are not indented, so indentation tells nothing. */
};

enum json_array { ARRAY_NONE, ARRAY_BEFORE_ELEMENT, ARRAY_AFTER_ELEMENT };
enum json_activity { JSON_BETWEEN, JSON_SCANNING, JSON_SKIPPING };

/* Zeroed, it stands at the start of a file. */
struct json_framer {
    enum json_activity activity;
    enum json_array array;
    int64_t array_line;
    bool array_damaged; /* An element was cut short, and its reject already says so. */
    bool mid_line;      /* More than space has come since the last line break. */
    size_t indent;
    struct json_progress progress;
};

/* Between records, outside any array, at the very start of a line. */
static inline bool json_framer_at_rest(const struct json_framer *framer) {
    return framer->activity == JSON_BETWEEN && framer->array == ARRAY_NONE && !framer->mid_line && !framer->indent;
}

/*
 * The short cut for JSON lines, for a framer at rest. No document has `{` after `}`, so a line between braces ends its
 * record when the next starts with a brace too. That line may still hold several documents.
 */
static ALWAYS_INLINE bool json_frame_line(struct window *window, size_t limit, bool may_have_cr, struct frame *frame) {
    const char *start = window->at;
    if (*start != '{') return false;
    /* The C library picks the widest vectors that the processor has, but looks for one byte only. */
    const char *stop = may_have_cr ? line_end(start) : memchr(start, '\n', (size_t)(window->end - start) + 1);
    const char *next = stop + 1 + (stop[0] == '\r' && stop[1] == '\n');
    size_t length = (size_t)(stop - start);
    if (UNLIKELY(next >= window->end || *next != '{' || stop[-1] != '}' || length > limit ||
                 (length > JSON_USUAL_LINE_MAX && length > JSON_LINE_MAX)))
        return false;
    *frame = (struct frame){{start, length}, window->line++, FLAW_NONE};
    window->at = next;
    return true;
}

/*
 * Takes the next record off the window. False when there is none, or it takes more bytes to tell. A line break need
 * not follow the frame. The framer itself skips the rest of a record of more than `limit` bytes.
 */
bool json_frame_next(struct json_framer *framer, struct window *window, size_t limit, struct frame *frame);
