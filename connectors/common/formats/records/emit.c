/* From a range's frames to batches and rejects. */
#include "connectors/common/formats/csv/multi_line.h"
#include "connectors/common/formats/csv/read.h"
#include "connectors/common/formats/notices.h"
#include "connectors/common/formats/records/encoding.h"
#include "connectors/common/formats/records/stream.h"

static const char *flaw_message(const struct range_job *job, enum flaw flaw) {
    struct stream *stream = job->stream;
    if (job->refusal || job->damage || is_long(flaw)) stream->dropped_bytes = true;
    if (job->refusal) return job->refusal;
    if (flaw == FLAW_CUT_SHORT && job->damage) return job->damage;
    if (stream->header.problem) return stream->header.problem;
    switch (flaw) {
    case FLAW_NONE: break;
    case FLAW_TOO_LONG: return too_long_message(stream->decoder->max_record_size, job->piece->arena);
    case FLAW_STRAY_QUOTE: return stray_quote_message(stream->header.layout.dialect, job->piece->arena);
    case FLAW_ENDLESS_QUOTE:
        return "a quoted cell does not end within max_record_size; close its quote, or raise that size";
    case FLAW_MERGING_QUOTE:
        return "this line has one of two quotes that enclose lines which look like rows; " MERGED_ROWS_ADVICE;
    case FLAW_ABOVE_HEADER: return "this row stands above the header, and may be data; if it is a title, set skip_rows";
    case FLAW_CUT_SHORT: return "the file could not be read to the end of this record";
    case FLAW_OPEN_ARRAY:
        return "the array that opens on this line is never closed, so the file may have been cut short; its whole "
               "elements were read";
    }
    return NULL;
}

static const char *frame_problem(const struct range_job *job, const struct frame *frame) {
    const char *message = flaw_message(job, frame->flaw);
    if (message || !job->encoding || !memchr(frame->text.data, UNDECODABLE, frame->text.length)) return message;
    job->stream->dropped_bytes = true;
    return undecodable_message(job->encoding, job->piece->arena);
}

/* A spreadsheet saves an empty row as its delimiters, but a dump does not. In one column, spaces are a value. */
static bool is_blank(const struct stream *stream, struct str text) {
    if (stream->decoder->format == FORMAT_TEXT) return false;
    const struct csv_layout *layout = &stream->header.layout;
    if (!text.length) return layout->cell_count != 1 || !csv_is_dump(layout->dialect);
    if (text.data[0] != ' ' && text.data[0] != '\t' && text.data[0] != layout->dialect.delimiter) return false;
    struct csv_dialect dialect = layout->dialect;
    if (stream->decoder->format != FORMAT_CSV) dialect.delimiter = ' ';
    return layout->cell_count != 1 && !csv_is_dump(dialect) && csv_is_blank(dialect, text);
}

/* Joined files repeat their header, and their byte-order mark. */
static bool repeats_header(struct str header, struct str text) {
    return text.length - header.length <= 3 && header.length &&
           text.data[text.length - 1] == header.data[header.length - 1] &&
           str_equal(without_byte_order_mark(text), header);
}

/* Neither kind of line has a value to lose, but Spark gives a row of nulls for bare delimiters. */
static void notice_skipped(const struct stream *stream, struct str text, int64_t line) {
    const struct decoder *decoder = stream->decoder;
    if (decoder->format == FORMAT_CSV && text.length && notice_is_due(decoder, STR("a skipped line")))
        report(decoder->reporter, REPORT_INFO,
               "%s: line %lld of %s has no value or repeats the header, so it is skipped. Other such lines are not "
               "mentioned",
               decoder->owner, (long long)line, stream->file);
}

/* The records of one batch. */
struct pending {
    struct str *records;
    int64_t *lines;
    const char **failures;
    uint8_t *flaws;
    uint32_t count, capacity;
    bool split;  /* They come from split_lines. */
    bool follow; /* An earlier batch of the range has gone. */
    size_t left; /* Frames of the range that are not in a batch yet. */
};

static bool emit_frames(const struct range_job *job, struct frames frames, int64_t first_line, struct pending *pending);

/* The decoder needs a line break after each record, which JSON's need not have. */
static void end_frames(const struct range_job *job, struct frames frames) {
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
static struct frames split_lines(const struct range_job *job, const struct pending *pending, uint32_t count) {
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
        frames_add(&frames, arena, whole);
    }
    if (frames.count == count) frames.count = 0;
    end_frames(job, frames);
    return frames;
}

static bool emit_pending(const struct range_job *job, struct pending *pending) {
    const struct stream *stream = job->stream;
    struct piece *piece = job->piece;
    uint32_t count = pending->count;
    pending->count = pending->capacity = 0;
    if (!count) return true;
    bool are_first = !pending->follow;
    pending->follow = true;
    if (stream->must_be_whole && are_first && !whole_check_keys(job, pending->records, count)) return false;
    struct batch *batch =
        decode_records(stream->decoder, &stream->header.layout, piece->arena,
                       (struct input_origin){piece->number, stream->file}, pending->records, count, pending->failures);
    if (stream->decoder->format == FORMAT_JSON && (!batch || batch->selection.count < count) && !pending->split) {
        struct frames frames = split_lines(job, pending, count);
        struct pending again = {.left = frames.count, .split = true, .follow = !are_first};
        if (frames.count) return emit_frames(job, frames, 0, &again) && emit_pending(job, &again);
    }
    if (stream->must_be_whole) whole_note_keys(job, pending->records, count, !batch);
    if (!batch) return true;
    struct origin origin = {.file = stream->file,
                            .format = job->refusal ? NULL : format_name(stream->decoder->format),
                            .records = pending->records,
                            .positions = pending->lines};
    batch->origin = arena_copy(piece->arena, &origin, sizeof(origin));
    if (stream->must_be_whole &&
        !whole_check_records(job, &origin, pending->failures, count, are_first, !pending->left))
        return false;
    for (uint32_t i = 0; i < count && batch->selection.count < count; i++)
        if (pending->failures[i]) piece_reject_record(piece, batch->origin, i, REJECT_MALFORMED, pending->failures[i]);
    return !batch->selection.count || piece_emit(piece, batch);
}

static void start_pending(struct arena *arena, struct pending *pending) {
    pending->capacity = (uint32_t)MIN(pending->left, BATCH_ROWS);
    pending->records = arena_alloc(arena, pending->capacity * sizeof(*pending->records));
    pending->lines = arena_alloc(arena, pending->capacity * sizeof(*pending->lines));
    pending->failures = ARENA_ARRAY(arena, const char *, pending->capacity);
    pending->flaws = arena_zalloc(arena, pending->capacity);
}

/* Adds the first `count` frames, for which there is room. */
static void add_pending(const struct range_job *job, const struct frame *frames, size_t count, int64_t first_line,
                        struct pending *pending) {
    const struct stream *stream = job->stream;
    bool checks_all = job->refusal || job->encoding || stream->header.problem;
    bool is_plain_json = stream->decoder->format == FORMAT_JSON && !checks_all;
    struct str *records = pending->records;
    int64_t *lines = pending->lines;
    size_t slot = pending->count;
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        if (!is_plain_json || UNLIKELY(frame->flaw || frame->text.data[0] != '{')) {
            if (!frame->flaw && (is_blank(stream, frame->text) || repeats_header(stream->header.text, frame->text))) {
                notice_skipped(stream, frame->text, first_line + frame->line);
                continue;
            }
            pending->flaws[slot] = (uint8_t)frame->flaw;
            if (UNLIKELY(frame->flaw || checks_all)) pending->failures[slot] = frame_problem(job, frame);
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
            if (!emit_pending(job, pending)) return false;
            start_pending(job->piece->arena, pending);
        }
        count = MIN(frames.count - done, pending->capacity - pending->count);
        add_pending(job, frames.items + done, count, first_line, pending);
    }
    return true;
}

static bool merges_rows(const struct stream *stream, const struct frame *frame, int64_t first_line) {
    const struct csv_layout *layout = &stream->header.layout;
    if (!frame->spans_lines || is_long(frame->flaw) || !layout->cell_count) return false;
    enum csv_lines lines = csv_judge_lines(layout->dialect, frame->text, layout->cell_count);
    if (lines == LINES_DOUBTFUL && notice_is_due(stream->decoder, STR("a doubtful cell")))
        report(stream->decoder->reporter, REPORT_WARNING,
               "%s: on line %lld of %s a quote opens a cell of several lines, which could also be "
               "rows; " MERGED_ROWS_ADVICE ". Other such cells are not mentioned",
               stream->decoder->owner, (long long)first_line + frame->line, stream->file);
    return lines == LINES_OF_ROWS;
}

/*
 * Takes apart the records that two stray quotes made of several rows. The lines with those quotes are rejected, so
 * that no wrong row comes of a real cell that only looked like rows.
 */
static struct frames without_merged_rows(const struct range_job *job, struct frames frames, int64_t first_line) {
    size_t first = 0;
    while (first < frames.count && !merges_rows(job->stream, &frames.items[first], first_line)) first++;
    if (first == frames.count) return frames;
    struct frames parted = {0};
    for (const struct frame *frame = frames.items; frame < frames.items + frames.count; frame++) {
        if (frame < frames.items + first || !merges_rows(job->stream, frame, first_line)) {
            frames_add(&parted, job->piece->arena, *frame);
            continue;
        }
        int64_t line = frame->line;
        for (struct str rest = frame->text, text; csv_next_line(&rest, &text); line++) {
            enum flaw flaw = line == frame->line || !rest.data ? FLAW_MERGING_QUOTE : FLAW_NONE;
            frames_add(&parted, job->piece->arena, (struct frame){text, line, flaw});
        }
    }
    return parted;
}

bool emit_job(const struct range_job *job) {
    if (job->lack) return whole_refuse(job, job->lack);
    end_frames(job, job->before);
    end_frames(job, job->after);
    struct frames before = job->before, guessed = job->guessed, after = job->after;
    int64_t line = job->stream->lines_left_out;
    if (job->spans_lines && job->stream->decoder->csv.doubts_quotes) {
        before = without_merged_rows(job, before, line);
        guessed = without_merged_rows(job, guessed, line + job->guess_line);
        after = without_merged_rows(job, after, line);
    }
    struct pending pending = {.left = before.count + guessed.count + after.count};
    return emit_frames(job, before, line, &pending) && emit_frames(job, guessed, line + job->guess_line, &pending) &&
           emit_frames(job, after, line, &pending) && emit_pending(job, &pending);
}
