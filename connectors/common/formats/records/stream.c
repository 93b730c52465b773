/*
 * Turns the ranges of a file into records. Before its turn, a range frames itself on the guess that a record starts
 * after its first line break. In its turn it frames onward from the last range's unfinished record until it meets a
 * guessed frame, usually at once; from there on the guess was right. Decoding comes after the turn.
 * A compressed or transcoded range is unpacked and framed in its turn, without a guess.
 */
#include "connectors/common/formats/records/record_format.h"
#include "connectors/common/formats/records/signature.h"
#include "connectors/common/formats/records/unpacker.h"
#include "core/base/memory.h"

/* An unfinished record of up to this size is joined to the next range without copying that. */
#define HEADROOM ((size_t)16 << 10)
/* How much of a file that is not text goes into its reject. */
#define KEPT_OF_UNREADABLE SIGNATURE_SIZE
/* What a range may unpack to before its rows must leave. Up to this, it decodes while the next range is unpacked. */
#define UNPACK_BUDGET budget_share(32, (size_t)4 << 20)
#define FIRST_UNPACK_SIZE ((size_t)16 << 10)

struct stream *stream_new(const struct decoder *decoder, const char *file) {
    const struct record_format *format = decoder->format->records;
    struct stream *stream = mem_zalloc(format->stream_size);
    stream->decoder = decoder;
    stream->file = file;
    stream->line = 1;
    atomic_init(&stream->has_header, !format->read_header);
    if (format->start) format->start(stream);
    return stream;
}

void stream_resume(struct stream *stream, int64_t lines_left_out) {
    stream->stage = STAGE_HEADER;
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

static void read_signature(struct range_job *job, struct window *window) {
    struct str text = {window->at, (size_t)(window->end - window->at)};
    if (text.length < SIGNATURE_SIZE && !window->last) return;
    job->refusal = unpacked_text_problem(text);
    job->stream->stage = job->refusal ? STAGE_OVER : STAGE_HEADER;
    if (job->refusal)
        frames_add(&job->before, job->piece->arena,
                   (struct frame){{text.data, MIN(text.length, KEPT_OF_UNREADABLE)}, 1});
    window->at = without_byte_order_mark(text).data;
}

/* Skips what comes before the records, as far as the window goes. */
static void read_preamble(struct range_job *job, struct window *window) {
    struct stream *stream = job->stream;
    const struct record_format *format = stream->decoder->format->records;
    if (stream->stage == STAGE_SIGNATURE) read_signature(job, window);
    if (stream->stage != STAGE_HEADER) return;
    /* A resumed stream has no signature to read, but begins with a copy of the file's first lines. */
    if (stream->lines_left_out && window->line == 1)
        window->at = without_byte_order_mark((struct str){window->at, (size_t)(window->end - window->at)}).data;
    if (format->read_header)
        format->read_header(job, window);
    else
        stream->stage = STAGE_RECORDS;
}

/* Leaves in job->guessed only the frames that were right. */
static void frame_records(struct range_job *job, struct window *window) {
    const struct record_format *format = job->stream->decoder->format->records;
    struct frames *guessed = &job->guessed;
    for (; guessed->count; guessed->items++, guessed->count--) {
        if (!format->frame(job, window, guessed->items->text.data, &job->before)) {
            guessed->count = 0;
            return;
        }
        if (window->at != guessed->items->text.data) continue;
        job->guess_line = window->line - guessed->items->line;
        *window = job->after_guess;
        window->line += job->guess_line;
        break;
    }
    format->frame(job, window, window->end, &job->after);
}

/* Frames are views of the heap after a long record was joined there; rows need them in the piece's arena. */
static void move_frames(struct range_job *job, struct frames *frames) {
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
static void frame_broken_end(struct range_job *job, struct window window) {
    struct str rest = {window.at, job->stream->is_skipping ? 0 : (size_t)(window.end - window.at)};
    if (rest.length || job->damage)
        frames_add(&job->after, job->piece->arena, (struct frame){rest, window.line, FLAW_CUT_SHORT});
}

static void take_turn(struct range_job *job, struct range range) {
    struct stream *stream = job->stream;
    struct window window = window_of(range);
    bool on_heap = join_unfinished(stream, range, &window);
    struct str text = {window.at, (size_t)(window.end - window.at)};
    read_preamble(job, &window);
    if (on_heap || stream->stage != STAGE_RECORDS) job->guessed.count = 0;
    if (stream->stage == STAGE_RECORDS) frame_records(job, &window);
    if (range.end == RANGE_BROKEN && !job->refusal) frame_broken_end(job, window);
    if (stream->must_be_whole) whole_note_turn(job, text, range.end == RANGE_LAST);
    if (range.end != RANGE_MORE) stream->stage = STAGE_OVER;
    if (on_heap) move_frames(job, &job->after);
    keep_unfinished(stream, window, on_heap);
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

/* What is on the heap is not throttled as a piece's arena is, so only one stream at a time may add to much of it. */
static bool await_heap_room(const struct stream *stream, struct piece *piece) {
    size_t held = stream->unfinished.length + unpacker_window_bytes(stream->unpacker);
    return held > budget_share(64, SIZE_MAX) ? piece_await_oldest(piece) : piece_keep_going(piece);
}

/* Frames up to `room` bytes of text from `*input`, and sets `*more` if that has more. */
static bool frame_unpacked(struct range_job *job, struct str *input, enum range_end end, size_t room, bool *more) {
    if (!await_heap_room(job->stream, job->piece)) return false;
    struct range text = {.bytes = stream_range_buffer(job->piece->arena, room)};
    struct unpacked unpacked =
        unpack(job->stream->unpacker, input, end == RANGE_LAST, text.bytes, room, job->piece->err);
    if (unpacked.failed) return false;
    text.length = unpacked.length;
    text.end = unpacked.more ? RANGE_MORE : unpacked.problem ? RANGE_BROKEN : end;
    job->damage = unpacked.problem;
    job->encoding = unpacked.encoding;
    take_turn(job, text);
    *more = job->stream->stage != STAGE_OVER && unpacked.more;
    return true;
}

/* Called in the range's turn, which it passes on as soon as the last of the text is framed. */
static bool read_packed(struct stream *stream, struct piece *piece, struct range range) {
    struct str input = {range.bytes, range.length};
    size_t start = arena_used(piece->arena), room = FIRST_UNPACK_SIZE;
    for (bool more = true; more;) {
        struct range_job *jobs = NULL;
        size_t count = 0, before = arena_used(piece->arena);
        for (; more && arena_used(piece->arena) - before < UNPACK_BUDGET; room = MIN(room * 4, stream_range_size())) {
            ARENA_PUSH(piece->arena, jobs, count, (struct range_job){.stream = stream, .piece = piece});
            if (!frame_unpacked(&jobs[count - 1], &input, range.end, room, &more)) return false;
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
    struct range_job job = {.stream = stream, .piece = piece};
    struct window window = window_of(range);
    if (atomic_load_explicit(&stream->has_header, memory_order_acquire) && !stream->packed && frame_skip_line(&window))
        stream->decoder->format->records->guess(&job, window);

    if (!piece_await(piece, &stream->turn, range.index)) return false;
    bool over = stream->stage == STAGE_OVER;
    if (stream->stage == STAGE_SIGNATURE && !stream->unpacker) choose_unpacker(stream, &range);
    if (stream->unpacker && !over) return read_packed(stream, piece, range);
    if (!over) take_turn(&job, range);
    turn_pass(&stream->turn);
    return over || emit_job(&job);
}
