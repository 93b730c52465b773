/*
 * For a format whose files and messages are records of text. The code in this folder unpacks and transcodes the bytes,
 * joins a file's ranges, and emits rows and rejects. The format says where records end, and decodes them.
 */
#pragma once

#include "connectors/common/formats/records/framing.h"
#include "connectors/common/formats/records/messages.h"
#include "connectors/common/formats/records/records.h"
#include "connectors/common/formats/records/stream.h"

enum stage { STAGE_SIGNATURE, STAGE_HEADER, STAGE_RECORDS, STAGE_OVER };

/* A format's own state of a file embeds this first. */
struct stream {
    struct turn turn; /* Guards all that changes. */
    const struct decoder *decoder;
    const char *file;
    enum stage stage;
    struct buffer unfinished;
    int64_t line;              /* That `unfinished` starts on. */
    bool is_skipping;          /* Set by the format: `unfinished` is the rest of a record that is too long. */
    const char *problem;       /* Set by the format: why no record of this file can be read; or NULL. */
    struct arena *arena;       /* The format's, if it needs one. It is freed with the stream. */
    struct unpacker *unpacker; /* NULL for plain UTF-8. */
    atomic_bool packed;        /* It has an unpacker, so guessing is pointless. */
    atomic_bool has_header;    /* What the header said will not change, so it may be read outside the turn. */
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

/* One range on its way through stream_read. */
struct range_job {
    struct stream *stream;
    struct piece *piece;
    struct frames guessed;                /* Framed before the turn. Their lines count from the first. */
    struct window after_guess;            /* Where guessing stopped. */
    struct frames before, after;          /* Framed in the turn, around the guessed frames that were right. */
    int64_t guess_line;                   /* What to add to the lines of `guessed`. */
    bool spans_lines, has_skipped_frames; /* Hints from the format's framing to its `prepare`. */
    const char *refusal;                  /* Why the whole file is not read. */
    const char *damage;                   /* Why the text ends here although the file does not. */
    const char *encoding;                 /* That the text was transcoded from, or NULL. */

    /* For a stream that must be whole. */
    const char *defect; /* Why it is not, and what to do; or NULL. */
    bool has_first_frame, lacks_final_break;
};

/* The records of one batch. */
struct pending {
    struct str *records;
    int64_t *lines;
    const char **failures;
    uint8_t *flaws;
    uint32_t count, capacity;
    bool is_split;     /* They come from the format's `split`. */
    bool follows;      /* An earlier batch of the range has been decoded. */
    size_t left;       /* Frames of the range that are not in a batch yet. */
    size_t arena_mark; /* From before these arrays were allocated. */
};

/* A group of messages while they are framed. */
struct message_framer {
    const struct decoder *decoder;
    struct arena *arena;
    struct error *err;
    struct message_records *out;
    uint32_t message;               /* The number of the message at hand. */
    const char *encoding;           /* That it was transcoded from, or NULL. */
    char *room, *room_end;          /* For copies, which lie end to end so that their UTF-8 is checked in one call. */
    struct transcoder *transcoder;  /* From decoder->encoding, once one is needed. */
    size_t largest_item;            /* Of the budget. */
    struct column_room record_room; /* For those of the message at hand. */
};

struct record_format {
    /* Fills set->rows and set->rescued, and adds to set->failures. False when the records call for another schema. */
    bool (*decode)(struct record_set *set);
    /* With FORMAT_CARRIES_CHANGES: as decode_records, for change events. */
    struct batch *(*decode_changes)(const struct record_set *set);

    /* Files */
    size_t stream_size;
    void (*start)(struct stream *stream); /* Optional. */
    /* Optional, in the turn: takes the header off the window and advances `stage`, or waits for more bytes. */
    void (*read_header)(struct range_job *job, struct window *window);
    /* With `has_header`: the size of the header's whole lines in a file's `start`, which a NUL follows. */
    size_t (*header_size)(const struct decoder *decoder, struct str start);
    /* Before the turn: fills `guessed` and `after_guess` from a window that starts on a line. */
    void (*guess)(struct range_job *job, struct window window);
    /* In the turn: frames up to `stop` or past it. False when the window ran out first. */
    bool (*frame)(struct range_job *job, struct window *window, const char *stop, struct frames *frames);
    /* Optional, after the turn: drops or splits frames, and sees that a line break follows each. */
    void (*prepare)(struct range_job *job);
    /* Why a frame with one of the format's own flaws is rejected. */
    const char *(*flaw_message)(const struct range_job *job, int flaw);
    /* Optional, when some records did not decode: frames them all again if one holds several, else gives none. */
    struct frames (*split)(const struct range_job *job, const struct pending *pending);

    /* Files that must be whole. Each call is optional, and those that give a text give a `defect` or NULL. */
    /* In the turn, once `text` is framed. */
    const char *(*find_truncation)(struct range_job *job, struct str text, bool is_last);
    /* For the file's first records, before they can change the schema. */
    const char *(*check_start)(const struct range_job *job, const struct pending *pending);
    /* After decoding: fills in stream->named. Records that are `held_back` call for another schema. */
    void (*name_columns)(const struct range_job *job, const struct pending *pending, bool held_back);

    /* Messages */
    struct str (*unwrap)(struct str message); /* Optional: takes off what producers put around a message. */
    struct str (*trim)(struct str message);   /* Optional: the same for a message that is one record, such as a key. */
    /* Calls message_add_frame for each record of `text`, which a line break follows; or returns why it has none. */
    const char *(*frame_message)(struct message_framer *framer, struct str text);
};

/* The framing members of a `record_format` in which each line is one record. */
#define LINE_FRAMING                                                                                                   \
    .stream_size = sizeof(struct stream), .guess = lines_guess, .frame = lines_frame,                                  \
    .frame_message = lines_frame_message
void lines_guess(struct range_job *job, struct window window);
bool lines_frame(struct range_job *job, struct window *window, const char *stop, struct frames *frames);
const char *lines_frame_message(struct message_framer *framer, struct str text);

/* The job's last frame with this flaw, or NULL. */
const struct frame *job_last_flawed(const struct range_job *job, int flaw);
/* `problem` is why the record is rejected, or NULL. Nothing is added once `record_room` is exceeded. */
void message_add_frame(struct message_framer *framer, struct str text, const char *problem);

/* The rest is for this folder. */

/* Decodes, emits and rejects the job's frames. It needs no turn. False when piece_emit fails, or a table's file is not
 * whole. */
bool emit_job(struct range_job *job);
/* In the turn, once `text` is framed. */
void whole_note_turn(struct range_job *job, struct str text, bool is_last);
/* Fails with `defect`, unless that is NULL. */
bool whole_check(const struct range_job *job, const char *defect);
/* For decoded records, which may be the first of their job. */
bool whole_check_records(const struct range_job *job, const struct pending *pending, bool are_first);
