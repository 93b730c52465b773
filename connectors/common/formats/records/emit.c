/* From a range's frames to batches and rejects. */
#include "connectors/common/formats/records/record_format.h"
#include "core/text/encoding.h"
#include "core/text/utf8.h"

static const char *flaw_message(const struct range_job *job, int flaw) {
    struct stream *stream = job->stream;
    if (job->refusal || job->damage || flaw == FLAW_TOO_LONG) stream->dropped_bytes = true;
    const char *own = flaw >= FLAW_OF_FORMAT ? stream->decoder->format->records->flaw_message(job, flaw) : NULL;
    if (job->refusal) return job->refusal;
    if (flaw == FLAW_CUT_SHORT && job->damage) return job->damage;
    if (stream->problem) return stream->problem;
    if (flaw == FLAW_TOO_LONG) return too_long_message(stream->decoder, job->piece->arena);
    return flaw == FLAW_CUT_SHORT ? "the file could not be read to the end of this record" : own;
}

static const char *frame_problem(const struct range_job *job, const struct frame *frame) {
    const char *message = flaw_message(job, frame->flaw);
    if (message || !job->encoding || !memchr(frame->text.data, UNDECODABLE, frame->text.length)) return message;
    job->stream->dropped_bytes = true;
    return undecodable_message(job->encoding, job->piece->arena);
}

static bool emit_frames(const struct range_job *job, struct frames frames, int64_t first_line, struct pending *pending);
static bool emit_pending(const struct range_job *job, struct pending *pending);

/* The start of a record that is too long is marked, or a replay would take it for the whole record. */
static void reject_pending(struct piece *piece, struct origin origin, const struct pending *pending, uint32_t slot) {
    struct str record = pending->records[slot];
    if (pending->flaws[slot] == FLAW_TOO_LONG) {
        record.length = utf8_valid_length(record);
        origin.format = "cut";
    }
    origin.records = &record;
    origin.positions = &pending->lines[slot];
    piece_reject_record(piece, &origin, 0, REJECT_MALFORMED, pending->failures[slot]);
}

/* `batch` is what decode_records made of `pending`. */
static bool emit_decoded(const struct range_job *job, const struct pending *pending, struct batch *batch) {
    const struct stream *stream = job->stream;
    const struct record_format *format = stream->decoder->format->records;
    struct piece *piece = job->piece;
    uint32_t count = pending->count;
    if (format->split && (!batch || batch->selection.count < count) && !pending->is_split) {
        struct frames frames = format->split(job, pending);
        struct pending again = {.left = frames.count, .is_split = true, .follows = pending->follows};
        if (frames.count) return emit_frames(job, frames, 0, &again) && emit_pending(job, &again);
    }
    if (stream->must_be_whole && stream->named->has && format->name_columns) format->name_columns(job, pending, !batch);
    if (!batch) return true;
    struct origin origin = {.file = stream->file,
                            .format = job->refusal ? NULL : stream->decoder->format->name,
                            .records = pending->records,
                            .positions = pending->lines};
    batch->origin = arena_copy(piece->arena, &origin, sizeof(origin));
    if (stream->must_be_whole && !whole_check_records(job, pending, !pending->follows)) return false;
    for (uint32_t i = 0; i < count && batch->selection.count < count; i++)
        if (pending->failures[i]) reject_pending(piece, origin, pending, i);
    return !batch->selection.count || piece_emit(piece, batch);
}

static void decode_into(const struct record_set *set, void *batch) { *(struct batch **)batch = decode_records(*set); }

/* Usually as one batch. */
static bool emit_pending(const struct range_job *job, struct pending *pending) {
    const struct stream *stream = job->stream;
    const struct record_format *format = stream->decoder->format->records;
    struct piece *piece = job->piece;
    if (pending->count && !pending->follows && job->has_first_frame && format->check_start &&
        !whole_check(job, format->check_start(job, pending)))
        return false;
    size_t mark = arena_used(piece->arena);
    for (uint32_t done = 0, most = pending->count; done < pending->count; pending->follows = true) {
        if (done && !piece_reclaim(piece, mark)) return false;
        struct record_set set = {stream->decoder,
                                 piece->arena,
                                 {piece->number, stream->file},
                                 pending->records + done,
                                 MIN(most, pending->count - done),
                                 pending->failures + done,
                                 stream,
                                 piece};
        struct batch *batch;
        decode_as_many_as_fit(&set, decode_into, &batch);
        struct pending part = {pending->records + done,
                               pending->lines + done,
                               set.failures,
                               pending->flaws + done,
                               set.count,
                               .is_split = pending->is_split,
                               .follows = pending->follows,
                               .left = pending->left + pending->count - done - set.count};
        if (!emit_decoded(job, &part, batch)) return false;
        done += set.count;
        most = 2 * set.count;
    }
    return true;
}

static void start_pending(struct arena *arena, struct pending *pending) {
    pending->arena_mark = arena_used(arena);
    pending->count = 0;
    pending->capacity = (uint32_t)MIN(pending->left, BATCH_ROWS);
    pending->records = arena_alloc(arena, pending->capacity * sizeof(*pending->records));
    pending->lines = arena_alloc(arena, pending->capacity * sizeof(*pending->lines));
    pending->failures = ARENA_ARRAY(arena, const char *, pending->capacity);
    pending->flaws = arena_zalloc(arena, pending->capacity);
}

/* Adds the first `count` frames, for which there is room. */
static void add_pending(const struct range_job *job, const struct frame *frames, size_t count, int64_t first_line,
                        struct pending *pending) {
    bool checks_all = job->refusal || job->encoding || job->stream->problem;
    struct str *records = pending->records;
    int64_t *lines = pending->lines;
    size_t slot = pending->count;
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        if (UNLIKELY(frame->flaw || checks_all)) {
            pending->flaws[slot] = (uint8_t)frame->flaw;
            pending->failures[slot] = frame_problem(job, frame);
        }
        records[slot] = frame->text;
        lines[slot++] = first_line + frame->line;
    }
    pending->count = (uint32_t)slot;
    pending->left -= count;
}

static bool emit_frames(const struct range_job *job, struct frames frames, int64_t first_line,
                        struct pending *pending) {
    for (size_t done = 0, count; done < frames.count; done += count) {
        if (pending->count == pending->capacity) {
            if (pending->count && !(emit_pending(job, pending) && piece_reclaim(job->piece, pending->arena_mark)))
                return false;
            start_pending(job->piece->arena, pending);
        }
        count = MIN(frames.count - done, pending->capacity - pending->count);
        add_pending(job, frames.items + done, count, first_line, pending);
    }
    return true;
}

bool emit_job(struct range_job *job) {
    const struct record_format *format = job->stream->decoder->format->records;
    if (!whole_check(job, job->defect)) return false;
    if (format->prepare) format->prepare(job);
    int64_t line = job->stream->lines_left_out;
    struct pending pending = {.left = job->before.count + job->guessed.count + job->after.count};
    return emit_frames(job, job->before, line, &pending) &&
           emit_frames(job, job->guessed, line + job->guess_line, &pending) &&
           emit_frames(job, job->after, line, &pending) && emit_pending(job, &pending);
}
