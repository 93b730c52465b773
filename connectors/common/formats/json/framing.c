/*
 * A record ends when its brackets close. When they never do, it is cut before the next line that must be, or looks
 * like, a new record: one that opens a bracket and is indented no further than the record's own first line. So a
 * truncated line costs that line, and a truncated document takes its inner lines with it.
 */
#include "connectors/common/formats/json/framing.h"

/* How far past a record, or an array's bracket, the next token is looked for. */
#define LOOKAHEAD 4096
#define RECORD_SEPARATOR '\x1e' /* Of JSON text sequences, RFC 7464. */
#define MARK_START '\xef'       /* Of a byte-order mark, which joined files keep. */

static bool is_space(char byte) { return byte == ' ' || byte == '\t' || byte == RECORD_SEPARATOR; }
static bool is_opener(char byte) { return byte == '{' || byte == '['; }
static bool is_closer(char byte) { return byte == '}' || byte == ']'; }

static bool inside_array(const struct json_progress *progress) {
    size_t level = (progress->depth - 1) % JSON_TRACKED_DEPTH;
    return progress->arrays[level / 64] >> level % 64 & 1;
}

static void open_bracket(struct json_progress *progress, char bracket) {
    size_t level = progress->depth++ % JSON_TRACKED_DEPTH;
    uint64_t bit = UINT64_C(1) << level % 64, *word = &progress->arrays[level / 64];
    *word = bracket == '[' ? *word | bit : *word & ~bit;
}

static bool may_follow(const struct json_progress *progress, char byte) {
    char last = progress->last;
    if (progress->ended_in_string) return false;
    if (last == '{' || (last == ',' && !inside_array(progress))) return byte == '"' || byte == '}';
    if (last == ':' || last == '[' || last == ',') return byte && strchr("{[]\"-0123456789tfnNI", byte);
    return byte == ',' || byte == ':' || is_closer(byte);
}

/* `byte` is the first of a later line. False when that line is no part of the record. */
static bool takes_line(struct json_framer *framer, char byte) {
    struct json_progress *progress = &framer->progress;
    if (framer->indent <= progress->indent) {
        if ((is_opener(byte) || !progress->spans) && !may_follow(progress, byte)) return false;
        if (progress->fallback.offset) {
            if (progress->depth >= JSON_TRACKED_DEPTH) return false;
        } else if (!is_opener(byte)) {
            progress->flat = true;
        } else if (!progress->flat) {
            /* What is skipped is not kept, so there is no going back to it. */
            if (framer->activity == JSON_SKIPPING) return progress->last != ':';
            progress->fallback = progress->line_end;
            progress->fallback_depth = progress->depth;
        }
    }
    progress->spans = true;
    progress->ended_in_string = false;
    return true;
}

/* Whether `byte`, outside all of the record's brackets, starts what comes after it. */
static bool ends_record(struct json_framer *framer, char byte) {
    struct json_progress *progress = &framer->progress;
    if (!progress->here.offset && framer->activity == JSON_SCANNING) {
        progress->junk = !is_opener(byte);
        return false;
    }
    if (framer->array != ARRAY_NONE && (byte == ',' || byte == ']')) return true;
    if (!progress->junk && (is_opener(byte) || byte == MARK_START)) return true;
    if (byte == ',' && is_closer(progress->last) && !progress->junk)
        progress->comma = progress->here.offset;
    else
        progress->junk = true;
    return false;
}

static void take_token(struct json_progress *progress, char byte) {
    if (UNLIKELY(progress->fallback.offset) && progress->depth == progress->fallback_depth &&
        (byte == ',' || is_closer(byte))) {
        /* What looked like the next record was an element or a value after all. */
        progress->fallback.offset = 0;
        progress->flat = true;
    }
    progress->last = byte;
    if (byte == '"')
        progress->in_string = true;
    else if (is_opener(byte))
        open_bracket(progress, byte);
    else if (is_closer(byte) && progress->depth)
        progress->depth--;
}

/* To just past the closing quote, or to a line break or the horizon. */
static const char *skip_string(struct json_progress *progress, const char *at, const char *horizon) {
    for (; at < horizon; at++) {
        bool escaped = progress->escaped;
        progress->escaped = false;
        if (escaped && !is_line_break(*at)) continue;
        at = scan_any(at, '"', '\\', '\n', '\r');
        if (at >= horizon) break;
        progress->escaped = *at == '\\';
        if (progress->escaped) continue;
        progress->in_string = false;
        progress->ended_in_string = *at != '"';
        return at + !progress->ended_in_string;
    }
    return horizon;
}

/* A short cut inside a line and inside brackets: to the next bracket, line break or string that is not simple. */
static const char *skip_members(struct json_progress *progress, const char *at, const char *horizon) {
    char last = progress->last;
    for (; at < horizon; at++) {
        if (*at == '"') {
            const char *closing = scan_any(at + 1, '"', '\\', '\n', '\r');
            if (closing >= horizon || *closing != '"') break;
            at = closing;
        } else if (*at < ',' || *at > ':') {
            if (is_space(*at)) continue;
            if (is_opener(*at) || is_closer(*at) || is_line_break(*at)) break;
        }
        last = *at;
    }
    progress->last = last;
    return at;
}

enum ending { ENDING_UNKNOWN, ENDING_CLOSED, ENDING_BROKEN };

/* Goes on from progress.here, and leaves that at the byte that decided. */
static enum ending scan_record(struct json_framer *framer, const char *start, const char *horizon) {
    struct json_progress *progress = &framer->progress;
    for (const char *at = start + progress->here.offset;; at++) {
        if (progress->in_string) at = skip_string(progress, at, horizon);
        if (progress->depth && framer->mid_line && !progress->fallback.offset) at = skip_members(progress, at, horizon);
        progress->here.offset = (size_t)(at - start);
        if (at == horizon) return ENDING_UNKNOWN;
        char byte = *at;
        if (is_line_break(byte)) {
            if (!progress->depth) return ENDING_CLOSED;
            if (framer->mid_line) progress->line_end = progress->here;
            progress->here.breaks += byte == '\r' || framer->mid_line || framer->indent || !progress->after_cr;
            progress->after_cr = byte == '\r';
            framer->mid_line = false;
            framer->indent = 0;
        } else if (is_space(byte)) {
            framer->indent += !framer->mid_line;
        } else {
            if (!framer->mid_line && !takes_line(framer, byte)) return ENDING_BROKEN;
            framer->mid_line = true;
            if (!progress->depth && ends_record(framer, byte)) return ENDING_CLOSED;
            take_token(progress, byte);
        }
    }
}

static void move_to(struct window *window, struct json_place place) {
    window->at += place.offset;
    window->line += place.breaks;
}

static void finish_record(struct json_framer *framer, enum ending ending) {
    framer->activity = JSON_BETWEEN;
    if (framer->array == ARRAY_NONE) return;
    framer->array = ARRAY_AFTER_ELEMENT;
    framer->array_damaged |= ending != ENDING_CLOSED;
}

static bool skip_record(struct json_framer *framer, struct window *window) {
    enum ending ending = scan_record(framer, window->at, window->end);
    move_to(window, framer->progress.here);
    framer->progress.here = (struct json_place){0};
    if (ending == ENDING_UNKNOWN) return false;
    finish_record(framer, ending);
    return true;
}

static bool frame_record(struct json_framer *framer, struct window *window, size_t limit, struct frame *frame) {
    struct json_progress *progress = &framer->progress;
    bool limited = (size_t)(window->end - window->at) > limit + LOOKAHEAD;
    enum ending ending = scan_record(framer, window->at, limited ? window->at + limit + LOOKAHEAD : window->end);
    if (ending == ENDING_UNKNOWN && !limited) {
        if (!window->final) return false;
        if (framer->mid_line) progress->line_end = progress->here;
        ending = progress->depth ? ENDING_BROKEN : ENDING_CLOSED;
    }
    if (ending == ENDING_UNKNOWN && progress->fallback.offset) ending = ENDING_BROKEN;
    struct json_place end = ending != ENDING_BROKEN     ? progress->here
                            : progress->fallback.offset ? progress->fallback
                                                        : progress->line_end;
    *frame = (struct frame){{window->at, end.offset}, window->line, FLAW_NONE};
    if (progress->comma && !progress->junk) frame->text.length = progress->comma;
    if (end.offset > limit) frame_mark_too_long(frame, limit);
    move_to(window, end);
    if (ending == ENDING_UNKNOWN) {
        framer->activity = JSON_SKIPPING;
        progress->here = (struct json_place){0};
    } else {
        framer->mid_line = true;
        finish_record(framer, ending);
    }
    return true;
}

enum answer { ANSWER_NO, ANSWER_YES, ANSWER_LATER };

/* Only an array of objects holds records. `[1, 2]` or `[INFO] started` is one bad record. */
static enum answer opens_array(const struct window *window) {
    const char *at = window->at + 1;
    while (at < window->end && (is_space(*at) || is_line_break(*at)))
        if (++at - window->at > LOOKAHEAD) return ANSWER_YES;
    if (at == window->end) return window->last ? ANSWER_NO : ANSWER_LATER;
    return *at == '{' || *at == ']' ? ANSWER_YES : ANSWER_NO;
}

/* Skips space, byte-order marks and a top-level array's punctuation. False when the window runs out first. */
static bool find_record(struct json_framer *framer, struct window *window) {
    while (window->at < window->end) {
        char byte = *window->at;
        size_t left = (size_t)(window->end - window->at);
        if (is_line_break(byte)) {
            if (!frame_skip_line(window)) return false;
            framer->mid_line = false;
            framer->indent = 0;
        } else if (is_space(byte)) {
            framer->indent += !framer->mid_line;
            window->at++;
        } else if (byte == MARK_START) {
            if (left < 3 && !window->last) return false;
            if (without_byte_order_mark((struct str){window->at, left}).length == left) return true;
            window->at += 3;
        } else if (framer->array != ARRAY_NONE && (byte == ',' || byte == ']')) {
            framer->array = byte == ',' ? ARRAY_BEFORE_ELEMENT : ARRAY_NONE;
            framer->mid_line = true;
            window->at++;
        } else {
            enum answer opens = byte == '[' && framer->array == ARRAY_NONE ? opens_array(window) : ANSWER_NO;
            if (opens != ANSWER_YES) return opens == ANSWER_NO;
            *framer = (struct json_framer){
                .array = ARRAY_BEFORE_ELEMENT, .array_line = window->line, .mid_line = true, .indent = framer->indent};
            window->at++;
        }
    }
    return false;
}

/* The file ends inside an array, or something starts at the margin that cannot be its next element. */
static bool array_is_abandoned(const struct json_framer *framer, const struct window *window) {
    if (framer->array == ARRAY_NONE) return false;
    if (window->at == window->end) return window->final;
    if (framer->mid_line || framer->indent) return false;
    return *window->at == '[' || (*window->at == '{' && framer->array == ARRAY_AFTER_ELEMENT);
}

/* Whether more bytes could let json_frame_line take the line. Waiting keeps the result the same however it is cut. */
static bool line_is_unfinished(const struct window *window) {
    if (window->last || (size_t)(window->end - window->at) > JSON_LINE_MAX + 2 || *window->at != '{') return false;
    return window->end - line_end(window->at) <= 2;
}

bool json_frame_next(struct json_framer *framer, struct window *window, size_t limit, struct frame *frame) {
    if (framer->activity == JSON_SKIPPING && !skip_record(framer, window)) return false;
    while (framer->activity == JSON_BETWEEN) {
        bool found = find_record(framer, window);
        if (array_is_abandoned(framer, window)) {
            framer->array = ARRAY_NONE;
            if (framer->array_damaged) continue;
            *frame = (struct frame){{window->at, 0}, framer->array_line, FLAW_OPEN_ARRAY};
            return true;
        }
        if (!found) return false;
        if (json_framer_at_rest(framer)) {
            if (json_frame_line(window, limit, true, frame)) return true;
            if (line_is_unfinished(window)) return false;
        }
        framer->activity = JSON_SCANNING;
        framer->mid_line = true;
        framer->progress = (struct json_progress){.indent = framer->indent};
    }
    return frame_record(framer, window, limit, frame);
}
