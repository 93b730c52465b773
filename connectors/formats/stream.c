/*
 * Turns the ranges of a file into records. Before its turn, a range frames itself on the guess that a record starts
 * after its first line break. In its turn it frames onward from the last range's unfinished record until it meets a
 * guessed frame, usually at once; from there on the guess was right. Decoding comes after the turn.
 */
#include "connectors/formats/csv_header.h"
#include "connectors/formats/csv_read.h"
#include "connectors/formats/signature.h"
#include "core/memory.h"

/* An unfinished record of up to this size is joined to the next range without copying that. */
#define HEADROOM ((size_t)16 << 10)
/* How much of a file that is not text goes into its reject. */
#define KEPT_OF_UNREADABLE SIGNATURE_SIZE

enum stage { STAGE_SIGNATURE, STAGE_TITLE, STAGE_HEADER, STAGE_RECORDS, STAGE_OVER };

struct stream {
    struct turn turn; /* Guards all that changes. */
    const struct decoder *decoder;
    const char *file;
    enum stage stage;
    struct buffer unfinished;
    int64_t line;        /* That `unfinished` starts on. */
    bool skips_line;     /* It is the rest of a line that is not wanted. */
    struct arena *arena; /* CSV: holds what `header` points to. */
    struct csv_header header;
    atomic_bool settled; /* `header` will not change, so it may be read outside the turn. */
    int64_t lines_left_out;
    atomic_bool dropped_bytes;
};

struct frames {
    struct frame *items;
    size_t count, capacity;
};

/* One range on its way through stream_read. */
struct job {
    struct stream *stream;
    struct piece *piece;
    struct frames guessed;       /* Their lines count from the guess. */
    struct window after_guess;   /* Where guessing stopped. */
    struct frames before, after; /* Framed in the turn, around the guessed frames that were right. */
    int64_t guess_line;          /* What to add to the lines of `guessed`. */
    const char *refusal;         /* Why the whole file is not read. */
};

struct stream *stream_new(const struct decoder *decoder, const char *file) {
    struct stream *stream = mem_zalloc(sizeof(*stream));
    stream->decoder = decoder;
    stream->file = file;
    stream->line = 1;
    if (decoder->format == FORMAT_CSV) {
        stream->arena = arena_new();
        stream->header.layout = csv_layout_of_schema(decoder, stream->arena);
    }
    atomic_init(&stream->settled, !decoder->has_header);
    return stream;
}

void stream_resume(struct stream *stream, int64_t lines_left_out) {
    stream->stage = STAGE_TITLE;
    stream->lines_left_out = lines_left_out;
}

bool stream_kept_all(const struct stream *stream) { return !stream->dropped_bytes; }

void stream_free(struct stream *stream) {
    if (!stream) return;
    buffer_free(&stream->unfinished);
    arena_free(stream->arena);
    mem_free(stream);
}

char *stream_range_buffer(struct arena *arena, size_t length) {
    return (char *)arena_alloc(arena, HEADROOM + length + 1) + HEADROOM;
}

/* Room for one more frame, which counts once the caller raises `count`. */
static struct frame *frames_reserve(struct frames *frames, struct arena *arena) {
    if (UNLIKELY(frames->count == frames->capacity)) {
        frames->capacity = MAX(frames->capacity * 4, 8);
        struct frame *items = arena_alloc(arena, frames->capacity * sizeof(*items));
        bytes_put(items, frames->items, frames->count * sizeof(*items));
        frames->items = items;
    }
    return &frames->items[frames->count];
}

static void guess_frames(struct job *job, struct window window) {
    const struct stream *stream = job->stream;
    if (!atomic_load_explicit(&stream->settled, memory_order_acquire) || !frame_skip_line(&window)) return;
    struct csv_dialect dialect = stream->header.layout.dialect;
    size_t limit = stream->decoder->max_record_size;
    for (;; job->guessed.count++) {
        job->after_guess = window;
        struct frame *frame = frames_reserve(&job->guessed, job->piece->arena);
        if (!frame_next(&window, dialect, limit, frame) || frame->flaw == FLAW_TOO_LONG) return;
    }
}

/* Puts the unfinished record before the range. The window is then a view of the heap if that was long. */
static bool join_unfinished(struct stream *stream, struct range range, struct window *window) {
    struct buffer *unfinished = &stream->unfinished;
    window->line = stream->line;
    if (unfinished->length <= HEADROOM) {
        window->at -= unfinished->length;
        bytes_put(range.bytes - unfinished->length, unfinished->data, unfinished->length);
        return false;
    }
    buffer_append(unfinished, range.bytes, range.length);
    memset(buffer_reserve(unfinished, 1 + ARENA_SLACK), '\n', 1 + ARENA_SLACK);
    window->at = unfinished->data;
    window->end = unfinished->data + unfinished->length;
    return true;
}

static void add_frame(struct job *job, struct frames *frames, struct frame frame) {
    *frames_reserve(frames, job->piece->arena) = frame;
    frames->count++;
}

static void read_signature(struct job *job, struct window *window) {
    struct str text = {window->at, (size_t)(window->end - window->at)};
    if (text.length < SIGNATURE_SIZE && !window->final) return;
    job->refusal = signature_problem(text);
    job->stream->stage = job->refusal ? STAGE_OVER : STAGE_TITLE;
    if (job->refusal)
        add_frame(job, &job->before, (struct frame){{text.data, MIN(text.length, KEPT_OF_UNREADABLE)}, 1});
    window->at = without_byte_order_mark(text).data;
}

/* Passes what comes before the records, as far as the window goes. */
static void read_preamble(struct job *job, struct window *window) {
    struct stream *stream = job->stream;
    const struct decoder *decoder = stream->decoder;
    if (stream->stage == STAGE_SIGNATURE) read_signature(job, window);
    if (stream->stage == STAGE_TITLE) {
        while (window->line <= decoder->skip_rows)
            if (window->at == window->end || !frame_skip_line(window)) return;
        stream->stage = decoder->has_header ? STAGE_HEADER : STAGE_RECORDS;
    }
    if (stream->stage == STAGE_HEADER && csv_header_read(decoder, window, stream->arena, &stream->header)) {
        stream->stage = STAGE_RECORDS;
        atomic_store_explicit(&stream->settled, true, memory_order_release);
    }
}

/* Frames up to `stop` or past it; false when the window ran out first. */
static bool frame_until(struct job *job, struct window *window, const char *stop, struct frames *frames) {
    struct stream *stream = job->stream;
    for (;;) {
        if (stream->skips_line && !frame_skip_line(window)) return false;
        stream->skips_line = false;
        if (window->at >= stop) return true;
        struct frame frame;
        if (!frame_next(window, stream->header.layout.dialect, stream->decoder->max_record_size, &frame)) return false;
        add_frame(job, frames, frame);
        stream->skips_line = frame.flaw == FLAW_TOO_LONG;
    }
}

/* Leaves in job->guessed only the frames that were right. */
static void frame_records(struct job *job, struct window *window) {
    struct frames *guessed = &job->guessed;
    for (; guessed->count; guessed->items++, guessed->count--) {
        if (!frame_until(job, window, guessed->items->text.data, &job->before)) {
            guessed->count = 0;
            return;
        }
        if (window->at != guessed->items->text.data) continue;
        job->guess_line = window->line - guessed->items->line;
        *window = job->after_guess;
        window->line += job->guess_line;
        break;
    }
    frame_until(job, window, window->end, &job->after);
}

/* Frames are views of the heap after a long record was joined there; rows need them in the piece's arena. */
static void move_frames(struct job *job, struct frames *frames) {
    if (!frames->count) return;
    const char *start = frames->items[0].text.data;
    struct str last = frames->items[frames->count - 1].text;
    const char *copy = arena_copy(job->piece->arena, start, (size_t)(last.data - start) + last.length + 1);
    for (size_t i = 0; i < frames->count; i++) frames->items[i].text.data = copy + (frames->items[i].text.data - start);
}

static void keep_unfinished(struct stream *stream, struct window window, bool on_heap) {
    struct buffer *unfinished = &stream->unfinished;
    stream->line = window.line;
    if (on_heap && window.at == unfinished->data && stream->stage != STAGE_OVER) return;
    struct buffer rest = {0};
    if (stream->stage != STAGE_OVER && window.at < window.end)
        buffer_append(&rest, window.at, (size_t)(window.end - window.at));
    buffer_free(unfinished);
    *unfinished = rest;
}

static void take_turn(struct job *job, struct range range, struct window window) {
    struct stream *stream = job->stream;
    bool on_heap = join_unfinished(stream, range, &window);
    read_preamble(job, &window);
    if (on_heap || stream->stage != STAGE_RECORDS) job->guessed.count = 0;
    if (stream->stage == STAGE_RECORDS) frame_records(job, &window);
    if (range.end == RANGE_BROKEN && window.at < window.end && !job->refusal && !stream->skips_line)
        add_frame(job, &job->after,
                  (struct frame){{window.at, (size_t)(window.end - window.at)}, window.line, FLAW_CUT_SHORT});
    if (range.end != RANGE_MORE) stream->stage = STAGE_OVER;
    if (on_heap) move_frames(job, &job->after);
    keep_unfinished(stream, window, on_heap);
}

static const char *flaw_message(const struct job *job, enum flaw flaw) {
    struct stream *stream = job->stream;
    if (job->refusal || flaw == FLAW_TOO_LONG) stream->dropped_bytes = true;
    if (job->refusal) return job->refusal;
    if (stream->header.problem) return stream->header.problem;
    switch (flaw) {
    case FLAW_NONE: break;
    case FLAW_TOO_LONG: return too_long_message(stream->decoder, job->piece->arena);
    case FLAW_STRAY_QUOTE: return stray_quote_message(stream->header.layout.dialect, job->piece->arena);
    case FLAW_ENDLESS_QUOTE:
        return "a quoted cell does not end within max_record_size; close its quote, or raise that size";
    case FLAW_CUT_SHORT: return "the file could not be read to the end of this record";
    }
    return NULL;
}

/* A spreadsheet saves an empty row as its delimiters. In a file of one column, spaces are a value. */
static bool is_blank(const struct stream *stream, struct str text) {
    if (stream->decoder->format == FORMAT_TEXT) return false;
    const struct csv_layout *layout = &stream->header.layout;
    char delimiter = stream->decoder->format == FORMAT_CSV ? layout->dialect.delimiter : ' ';
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] != ' ' && text.data[i] != '\t' && text.data[i] != delimiter) return false;
    return !text.length || layout->cell_count != 1;
}

/* The records of one batch. */
struct pending {
    struct str *records;
    int64_t *lines;
    const char **failures;
    uint32_t count, capacity;
    size_t left; /* Frames of the range that are not in a batch yet. */
};

static bool emit_pending(const struct job *job, struct pending *pending) {
    const struct stream *stream = job->stream;
    struct piece *piece = job->piece;
    uint32_t count = pending->count;
    pending->count = pending->capacity = 0;
    if (!count) return true;
    struct batch *batch =
        decode_records(stream->decoder, &stream->header.layout, piece->arena,
                       (struct whence){piece->number, stream->file}, pending->records, count, pending->failures);
    if (!batch) return true;
    struct origin origin = {.file = stream->file,
                            .format = job->refusal ? NULL : format_name(stream->decoder->format),
                            .records = pending->records,
                            .positions = pending->lines};
    batch->origin = arena_copy(piece->arena, &origin, sizeof(origin));
    for (uint32_t i = 0; i < count && batch->selection.count < count; i++)
        if (pending->failures[i]) piece_reject_record(piece, batch->origin, i, REJECT_MALFORMED, pending->failures[i]);
    return !batch->selection.count || piece_emit(piece, batch);
}

static bool emit_frames(const struct job *job, struct frames frames, int64_t first_line, struct pending *pending) {
    struct arena *arena = job->piece->arena;
    for (size_t i = 0; i < frames.count; i++, pending->left--) {
        const struct frame *frame = &frames.items[i];
        if (!frame->flaw && is_blank(job->stream, frame->text)) continue;
        if (UNLIKELY(pending->count == pending->capacity)) {
            if (!emit_pending(job, pending)) return false;
            pending->capacity = (uint32_t)MIN(pending->left, BATCH_ROWS);
            pending->records = arena_alloc(arena, pending->capacity * sizeof(*pending->records));
            pending->lines = arena_alloc(arena, pending->capacity * sizeof(*pending->lines));
            pending->failures = arena_alloc(arena, pending->capacity * sizeof(*pending->failures));
        }
        pending->records[pending->count] = frame->text;
        pending->lines[pending->count] = first_line + frame->line + job->stream->lines_left_out;
        pending->failures[pending->count++] = flaw_message(job, frame->flaw);
    }
    return true;
}

bool stream_read(struct stream *stream, struct piece *piece, struct range range) {
    struct job job = {.stream = stream, .piece = piece};
    range.bytes[range.length] = '\n';
    struct window window = {range.bytes, range.bytes + range.length, .final = range.end == RANGE_LAST};
    guess_frames(&job, window);

    if (!piece_await(piece, &stream->turn, range.index)) return false;
    bool over = stream->stage == STAGE_OVER;
    if (!over) take_turn(&job, range, window);
    turn_pass(&stream->turn);
    if (over) return true;

    struct pending pending = {.left = job.before.count + job.guessed.count + job.after.count};
    return emit_frames(&job, job.before, 0, &pending) && emit_frames(&job, job.guessed, job.guess_line, &pending) &&
           emit_frames(&job, job.after, 0, &pending) && emit_pending(&job, &pending);
}
