/* The inside of a stream: stream.c frames its ranges, and stream_emit.c turns the frames into rows and rejects. */
#pragma once

#include "connectors/common/formats/csv/header.h"
#include "connectors/common/formats/json/framing.h"
#include "connectors/common/formats/records/unpacker.h"

enum stage { STAGE_SIGNATURE, STAGE_TITLE, STAGE_HEADER, STAGE_RECORDS, STAGE_OVER };

struct stream {
    struct turn turn; /* Guards all that changes. */
    const struct decoder *decoder;
    const char *file;
    enum stage stage;
    struct buffer unfinished;
    int64_t line;           /* That `unfinished` starts on. */
    enum skipping skipping; /* CSV and text: it is the rest of a record that is too long. */
    struct json_framer json;
    struct unpacker *unpacker; /* NULL for plain UTF-8. */
    atomic_bool packed;        /* It has one, so guessing is pointless. */
    struct arena *arena;       /* CSV: holds what `header` points to. */
    struct csv_header header;
    atomic_bool settled; /* `header` will not change, so it may be read outside the turn. */
    int64_t lines_left_out;
    atomic_bool dropped_bytes;
    bool must_be_whole, may_be_empty;
    struct named_columns *named;
    bool has_text, has_frames; /* So far. Kept only if it must be whole. */
};

struct frames {
    struct frame *items;
    size_t count, capacity;
};

/* One range on its way through stream_read. */
struct range_job {
    struct stream *stream;
    struct piece *piece;
    struct frames guessed;       /* Their lines count from the guess. */
    struct window after_guess;   /* Where guessing stopped. */
    struct frames before, after; /* Framed in the turn, around the guessed frames that were right. */
    int64_t guess_line;          /* What to add to the lines of `guessed`. */
    bool spans_lines;            /* Some frame may. */
    const char *refusal;         /* Why the whole file is not read. */
    const char *damage;          /* Why the text ends here although the file does not. */
    const char *encoding;        /* That the text was turned from, or NULL. */

    /* For a stream that must be whole. */
    const char *lack; /* Why it is not, and what to do; or NULL. */
    bool has_first_frame, lacks_final_break;
};

/* Room for one more frame, which counts once the caller raises `count`. */
static inline struct frame *frames_reserve(struct frames *frames, struct arena *arena) {
    if (UNLIKELY(frames->count == frames->capacity)) {
        frames->capacity = MAX(frames->capacity * 4, 8);
        struct frame *items = arena_alloc(arena, frames->capacity * sizeof(*items));
        bytes_put(items, frames->items, frames->count * sizeof(*items));
        frames->items = items;
    }
    return &frames->items[frames->count];
}

static inline void frames_add(struct frames *frames, struct arena *arena, struct frame frame) {
    *frames_reserve(frames, arena) = frame;
    frames->count++;
}

/* Decodes, emits and rejects the job's frames. It needs no turn. False when piece_emit was. */
bool emit_job(const struct range_job *job);

/* stream_whole.c, for a stream that must be whole. The first is called in the turn, once `text` is framed. */
void whole_note_turn(struct range_job *job, struct str text, bool is_last);
bool whole_refuse(const struct range_job *job, const char *lack);
/* For a job's first records, before they could teach a schema new columns. */
bool whole_check_keys(const struct range_job *job, const struct str *records, uint32_t count);
/* For decoded records, which may be the first and the last of their job. */
bool whole_check_records(const struct range_job *job, const struct origin *origin, const char *const *failures,
                         uint32_t count, bool are_first, bool are_last);
/* Once JSON records have been decoded. */
void whole_note_keys(const struct range_job *job, const struct str *records, uint32_t count, bool are_held_back);
