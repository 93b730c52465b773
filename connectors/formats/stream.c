/*
 * Turns the ranges of a file into records. Before its turn, a range frames itself on the guess that a record starts
 * after its first line break. In its turn it frames onward from the last range's unfinished record until it meets a
 * guessed frame, usually at once; from there on the guess was right. Decoding comes after the turn.
 * A compressed or transcoded range is unpacked and framed in its turn, without a guess.
 */
#include "connectors/formats/csv_header.h"
#include "connectors/formats/csv_read.h"
#include "connectors/formats/encoding.h"
#include "connectors/formats/json_framing.h"
#include "connectors/formats/notices.h"
#include "connectors/formats/signature.h"
#include "connectors/formats/unpacker.h"
#include "core/memory.h"

/* An unfinished record of up to this size is joined to the next range without copying that. */
#define HEADROOM ((size_t)16 << 10)
/* How much of a file that is not text goes into its reject. */
#define KEPT_OF_UNREADABLE SIGNATURE_SIZE
/* What a range may unpack to before its rows must leave. Up to this, it decodes while the next range is unpacked. */
#define UNPACK_BUDGET ((size_t)4 << 20)
#define FIRST_UNPACK_SIZE ((size_t)16 << 10)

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
    const char *damage;          /* Why the text ends here although the file does not. */
    const char *encoding;        /* That the text was turned from, or NULL. */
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
    if (stream->decoder->encoding) stream->unpacker = unpacker_new(COMPRESSION_NONE, stream->decoder->encoding);
}

bool stream_kept_all(const struct stream *stream) { return !stream->dropped_bytes; }

void stream_free(struct stream *stream) {
    if (!stream) return;
    unpacker_free(stream->unpacker);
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

static bool is_long(enum flaw flaw) { return flaw == FLAW_TOO_LONG || flaw == FLAW_ENDLESS_QUOTE; }

static void guess_frames(struct job *job, struct window window) {
    const struct stream *stream = job->stream;
    if (!atomic_load_explicit(&stream->settled, memory_order_acquire) || stream->packed || !frame_skip_line(&window))
        return;
    struct csv_dialect dialect = stream->header.layout.dialect;
    size_t limit = stream->decoder->max_record_size;
    if (stream->decoder->format == FORMAT_JSON) {
        while (window.at < window.end &&
               json_frame_line(&window, limit, frames_reserve(&job->guessed, job->piece->arena)))
            job->guessed.count++;
        job->after_guess = window;
        return;
    }
    for (;; job->guessed.count++) {
        job->after_guess = window;
        struct frame *frame = frames_reserve(&job->guessed, job->piece->arena);
        if (!frame_next(&window, dialect, limit, frame) || is_long(frame->flaw)) return;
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
    if (text.length < SIGNATURE_SIZE && !window->last) return;
    struct signature signature = signature_of(text, NULL);
    job->refusal = signature.compression ? "the file is compressed twice; unpack it once" : signature.problem;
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
        if (stream->header.line_after_title) notice_title(decoder, stream->file, stream->header.line_after_title);
        stream->stage = STAGE_RECORDS;
        atomic_store_explicit(&stream->settled, true, memory_order_release);
    }
}

static bool frame_json_until(struct job *job, struct window *window, const char *stop, struct frames *frames) {
    struct json_framer *framer = &job->stream->json;
    size_t limit = job->stream->decoder->max_record_size;
    for (; window->at < stop || !json_framer_at_rest(framer); frames->count++) {
        struct frame *frame = frames_reserve(frames, job->piece->arena);
        if (!json_frame_next(framer, window, limit, frame)) return false;
    }
    return true;
}

/* Frames up to `stop` or past it; false when the window ran out first. */
static bool frame_until(struct job *job, struct window *window, const char *stop, struct frames *frames) {
    struct stream *stream = job->stream;
    if (stream->decoder->format == FORMAT_JSON) return frame_json_until(job, window, stop, frames);
    const struct csv_layout *layout = &stream->header.layout;
    size_t limit = stream->decoder->max_record_size;
    for (;; frames->count++) {
        if (stream->skipping && !frame_skip_record(window, layout->dialect, &stream->skipping)) return false;
        if (window->at >= stop) return true;
        struct frame *frame = frames_reserve(frames, job->piece->arena);
        if (!frame_next(window, layout->dialect, limit, frame)) return false;
        if (UNLIKELY(is_long(frame->flaw)))
            stream->skipping = frame_settle_long(window, layout->dialect, layout->cell_count, limit, frame);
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

static struct window window_of(struct range range) {
    range.bytes[range.length] = '\n';
    return (struct window){range.bytes, range.bytes + range.length, .final = range.end == RANGE_LAST,
                           .last = range.end != RANGE_MORE};
}

/* Accounts for the unfinished record where the text breaks off, and for the damage even if there is none. */
static void frame_broken_end(struct job *job, struct window window) {
    const struct stream *stream = job->stream;
    bool skipping = stream->skipping || stream->json.activity == JSON_SKIPPING;
    struct str rest = {window.at, skipping ? 0 : (size_t)(window.end - window.at)};
    if (rest.length || job->damage) add_frame(job, &job->after, (struct frame){rest, window.line, FLAW_CUT_SHORT});
}

static void take_turn(struct job *job, struct range range) {
    struct stream *stream = job->stream;
    struct window window = window_of(range);
    bool on_heap = join_unfinished(stream, range, &window);
    read_preamble(job, &window);
    if (on_heap || stream->stage != STAGE_RECORDS) job->guessed.count = 0;
    if (stream->stage == STAGE_RECORDS) frame_records(job, &window);
    if (range.end == RANGE_BROKEN && !job->refusal) frame_broken_end(job, window);
    if (range.end != RANGE_MORE) stream->stage = STAGE_OVER;
    if (on_heap) move_frames(job, &job->after);
    keep_unfinished(stream, window, on_heap);
}

static const char *flaw_message(const struct job *job, enum flaw flaw) {
    struct stream *stream = job->stream;
    if (job->refusal || job->damage || is_long(flaw)) stream->dropped_bytes = true;
    if (job->refusal) return job->refusal;
    if (flaw == FLAW_CUT_SHORT && job->damage) return job->damage;
    if (stream->header.problem) return stream->header.problem;
    switch (flaw) {
    case FLAW_NONE: break;
    case FLAW_TOO_LONG: return too_long_message(stream->decoder, job->piece->arena);
    case FLAW_STRAY_QUOTE: return stray_quote_message(stream->header.layout.dialect, job->piece->arena);
    case FLAW_ENDLESS_QUOTE:
        return "a quoted cell does not end within max_record_size; close its quote, or raise that size";
    case FLAW_CUT_SHORT: return "the file could not be read to the end of this record";
    case FLAW_OPEN_ARRAY:
        return "the array that opens on this line is never closed, so the file may have been cut short; its whole "
               "elements were read";
    }
    return NULL;
}

static const char *frame_problem(const struct job *job, const struct frame *frame) {
    const char *message = flaw_message(job, frame->flaw);
    if (message || !job->encoding || !memchr(frame->text.data, UNDECODABLE, frame->text.length)) return message;
    job->stream->dropped_bytes = true;
    return undecodable_message(job->encoding, job->piece->arena);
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

/* Joined files repeat their header, and their byte-order mark. */
static bool repeats_header(struct str header, struct str text) {
    return text.length - header.length <= 3 && header.length &&
           text.data[text.length - 1] == header.data[header.length - 1] &&
           str_equal(without_byte_order_mark(text), header);
}

/* The records of one batch. */
struct pending {
    struct str *records;
    int64_t *lines;
    const char **failures;
    uint8_t *flaws;
    uint32_t count, capacity;
    bool split;  /* They come from split_lines. */
    size_t left; /* Frames of the range that are not in a batch yet. */
};

static bool emit_frames(const struct job *job, struct frames frames, int64_t first_line, struct pending *pending);

/* The decoder needs a line break after each record, which JSON's need not have. */
static void end_frames(const struct job *job, struct frames frames) {
    for (size_t i = 0; i < frames.count && job->stream->decoder->format == FORMAT_JSON; i++) {
        struct str *text = &frames.items[i].text;
        if (is_line_break(text->data[text->length])) continue;
        char *copy = arena_alloc(job->piece->arena, text->length + 1);
        *bytes_put(copy, text->data, text->length) = '\n';
        text->data = copy;
    }
}

/*
 * A line that json_frame_line took may hold several documents. Looking for that only in lines that did not decode costs
 * the others nothing. Returns all the records, with such lines split, or no frames if there are none.
 */
static struct frames split_lines(const struct job *job, const struct pending *pending, uint32_t count) {
    struct arena *arena = job->piece->arena;
    struct frames frames = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct frame whole = {pending->records[i], pending->lines[i], (enum flaw)pending->flaws[i]};
        size_t first = frames.count;
        if (pending->failures[i] && !whole.flaw && whole.text.data[0] == '{') {
            struct window window = {whole.text.data, whole.text.data + whole.text.length, true, true, whole.line};
            struct json_framer framer = {0};
            while (json_frame_next(&framer, &window, whole.text.length, frames_reserve(&frames, arena))) frames.count++;
        }
        if (frames.count > first + 1) continue;
        frames.count = first;
        *frames_reserve(&frames, arena) = whole;
        frames.count++;
    }
    if (frames.count == count) frames.count = 0;
    end_frames(job, frames);
    return frames;
}

static bool emit_pending(const struct job *job, struct pending *pending) {
    const struct stream *stream = job->stream;
    struct piece *piece = job->piece;
    uint32_t count = pending->count;
    pending->count = pending->capacity = 0;
    if (!count) return true;
    struct batch *batch =
        decode_records(stream->decoder, &stream->header.layout, piece->arena,
                       (struct whence){piece->number, stream->file}, pending->records, count, pending->failures);
    if (stream->decoder->format == FORMAT_JSON && (!batch || batch->selection.count < count) && !pending->split) {
        struct frames frames = split_lines(job, pending, count);
        struct pending again = {.left = frames.count, .split = true};
        if (frames.count) return emit_frames(job, frames, 0, &again) && emit_pending(job, &again);
    }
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
    if (!frames.count) return true; /* The header may not be settled yet. */
    struct str header = job->stream->header.text;
    bool checks_all = job->refusal || job->encoding || job->stream->header.problem;
    for (size_t i = 0; i < frames.count; i++, pending->left--) {
        const struct frame *frame = &frames.items[i];
        if (!frame->flaw && (is_blank(job->stream, frame->text) || repeats_header(header, frame->text))) continue;
        if (UNLIKELY(pending->count == pending->capacity)) {
            if (!emit_pending(job, pending)) return false;
            pending->capacity = (uint32_t)MIN(pending->left, BATCH_ROWS);
            pending->records = arena_alloc(arena, pending->capacity * sizeof(*pending->records));
            pending->lines = arena_alloc(arena, pending->capacity * sizeof(*pending->lines));
            pending->failures = arena_alloc(arena, pending->capacity * sizeof(*pending->failures));
            pending->flaws = arena_zalloc(arena, pending->capacity);
        }
        pending->records[pending->count] = frame->text;
        pending->lines[pending->count] = first_line + frame->line;
        pending->failures[pending->count] = NULL;
        if (UNLIKELY(frame->flaw || checks_all)) {
            pending->flaws[pending->count] = (uint8_t)frame->flaw;
            pending->failures[pending->count] = frame_problem(job, frame);
        }
        pending->count++;
    }
    return true;
}

static bool emit_job(const struct job *job) {
    end_frames(job, job->before);
    end_frames(job, job->after);
    struct pending pending = {.left = job->before.count + job->guessed.count + job->after.count};
    int64_t line = job->stream->lines_left_out;
    return emit_frames(job, job->before, line, &pending) &&
           emit_frames(job, job->guessed, line + job->guess_line, &pending) &&
           emit_frames(job, job->after, line, &pending) && emit_pending(job, &pending);
}

/* Makes an unpacker if the file's first bytes call for one. The range then starts with those that came before it. */
static void choose_unpacker(struct stream *stream, struct range *range) {
    struct buffer *earlier = &stream->unfinished;
    struct str start = {range->bytes - earlier->length, earlier->length + range->length};
    if (start.length < SIGNATURE_SIZE && range->end == RANGE_MORE) return;
    bytes_put(range->bytes - earlier->length, earlier->data, earlier->length);
    struct signature signature = signature_of(start, stream->decoder->encoding);
    if (!signature.compression && !signature.encoding) return;
    stream->unpacker = unpacker_new(signature.compression, stream->decoder->encoding);
    stream->packed = true;
    range->bytes -= earlier->length;
    range->length = start.length;
    buffer_free(earlier);
}

/* Frames up to `room` bytes of text from `*input`, and returns whether that has more. */
static bool frame_unpacked(struct job *job, struct str *input, enum range_end end, size_t room) {
    struct arena *arena = job->piece->arena;
    struct range text = {.bytes = stream_range_buffer(arena, room)};
    struct unpacked unpacked = unpack(job->stream->unpacker, input, end == RANGE_LAST, text.bytes, room);
    text.length = unpacked.length;
    text.end = unpacked.more ? RANGE_MORE : unpacked.problem ? RANGE_BROKEN : end;
    job->damage = unpacked.problem;
    job->encoding = unpacked.encoding;
    take_turn(job, text);
    return job->stream->stage != STAGE_OVER && unpacked.more;
}

/* Called in the range's turn, which it passes on as soon as the last of the text is framed. */
static bool read_packed(struct stream *stream, struct piece *piece, struct range range) {
    struct str input = {range.bytes, range.length};
    size_t start = arena_used(piece->arena), room = FIRST_UNPACK_SIZE;
    for (bool more = true; more;) {
        struct job *jobs = NULL;
        size_t count = 0, before = arena_used(piece->arena);
        for (; more && arena_used(piece->arena) - before < UNPACK_BUDGET; room = MIN(room * 4, STREAM_RANGE_SIZE)) {
            ARENA_PUSH(piece->arena, jobs, count, (struct job){.stream = stream, .piece = piece});
            more = frame_unpacked(&jobs[count - 1], &input, range.end, room);
        }
        if (!more) turn_pass(&stream->turn);
        size_t framed = arena_used(piece->arena);
        for (size_t i = 0; i < count; i++)
            if (!emit_job(&jobs[i]) || !piece_reclaim(piece, framed)) return false;
        if (!piece_reclaim(piece, start)) return false;
    }
    return true;
}

bool stream_read(struct stream *stream, struct piece *piece, struct range range) {
    struct job job = {.stream = stream, .piece = piece};
    guess_frames(&job, window_of(range));

    if (!piece_await(piece, &stream->turn, range.index)) return false;
    bool over = stream->stage == STAGE_OVER;
    if (stream->stage == STAGE_SIGNATURE && !stream->unpacker) choose_unpacker(stream, &range);
    if (stream->unpacker && !over) return read_packed(stream, piece, range);
    if (!over) take_turn(&job, range);
    turn_pass(&stream->turn);
    return over || emit_job(&job);
}
