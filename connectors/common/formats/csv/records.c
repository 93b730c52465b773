/* Finds the header and the records of CSV files, and tells whether a table's file is whole. */
#include "connectors/common/formats/csv/csv.h"
#include "connectors/common/formats/csv/framing.h"
#include "connectors/common/formats/csv/header.h"
#include "connectors/common/formats/csv/multi_line.h"
#include "connectors/common/formats/csv/read.h"
#include "connectors/common/formats/notices.h"

struct csv_stream {
    struct stream base;
    struct csv_header header; /* What it points to is in the stream's arena. */
    enum skipping skipping;
};

static const struct csv_header *header_of(const struct stream *stream) {
    return &((const struct csv_stream *)stream)->header;
}

static void notice_missing_columns(const struct decoder *decoder, const struct csv_layout *layout,
                                   struct input_origin origin, struct arena *arena) {
    /* With an inferred schema, a column is often in some files only. */
    if (!layout->names || decoder_is_inferred(decoder)) return;
    bool *present = ARENA_ARRAY(arena, bool, decoder->needed->field_count);
    for (size_t i = 0; i < layout->cell_count; i++)
        if (layout->fields[i] != CELL_UNUSED) present[layout->fields[i]] = true;
    struct buffer missing = {.arena = arena};
    for (size_t i = 0; i < decoder->needed->field_count; i++)
        if (!present[i]) buffer_printf(&missing, "%s'%s'", missing.length ? ", " : "", decoder->needed->fields[i].name);
    if (missing.length && notice_is_due(decoder, buffer_str(&missing)))
        report(decoder->reporter, REPORT_WARNING,
               "%s: the header of %s lacks %s, so its rows have null there; if that is not meant, correct the schema "
               "or the header. Other such files are not mentioned",
               decoder->owner, origin_text(origin, arena), buffer_text(&missing));
}

static bool decode(struct record_set *set) {
    const struct decoder *decoder = set->decoder;
    struct csv_layout layout = set->stream ? header_of(set->stream)->layout : csv_layout_of_schema(decoder, set->arena);
    records_check_utf8(set);
    notice_missing_columns(decoder, &layout, set->origin, set->arena);
    if (decoder->drift) return drift_decode_csv(set, &layout);
    decode_csv(decoder, &layout, set->arena, set->records, set->count, set->rows, set->failures);
    return true;
}

/* The header */

static void start(struct stream *stream) {
    stream->arena = arena_new();
    ((struct csv_stream *)stream)->header.layout = csv_layout_of_schema(stream->decoder, stream->arena);
}

static void name_columns(const struct stream *stream) {
    const struct decoder *decoder = stream->decoder;
    const struct csv_layout *layout = &header_of(stream)->layout;
    struct named_columns *named = stream->named;
    if (!named->has || !layout->names) return;
    named->is_known = true;
    for (size_t i = 0; i < layout->cell_count; i++) {
        int column = type_find_field(decoder->schema, layout->names[i]);
        if (column >= 0) named->has[column] = true;
    }
    /* The rescued data column is in no file. */
    for (size_t i = decoder->schema->field_count; i < decoder->output->field_count; i++) named->has[i] = true;
}

static void accept_header(struct range_job *job) {
    struct stream *stream = job->stream;
    const struct decoder *decoder = stream->decoder;
    const struct csv_header *header = header_of(stream);
    stream->problem = header->problem;
    bool is_read_again =
        csv_inferred_note(decoder, header->conventions, (struct input_origin){job->piece->number, stream->file});
    /* A sample must still show its columns, and a table its rows. */
    if (is_read_again && !stream->must_be_whole && !decoder_is_sampling(decoder)) {
        stream->stage = STAGE_OVER;
        return;
    }
    if (header->line_after_title && notice_is_due(decoder, STR("a title")))
        report(decoder->reporter, REPORT_INFO,
               "%s: the header of %s is on line %lld, and what stands above it is skipped as a title; if that is "
               "wrong, set skip_rows. Other such files are not mentioned",
               decoder->owner, stream->file, (long long)header->line_after_title);
    if (header->doubt && notice_is_due(decoder, STR("a doubtful header")))
        report(decoder->reporter, REPORT_WARNING,
               "%s: in %s, %s, and if it is a title, skip_rows; then `weir reset --source` infers the columns again",
               decoder->owner, stream->file, header->doubt);
    for (size_t i = 0; i < header->above_count; i++) frames_add(&job->after, job->piece->arena, header->above[i]);
    stream->stage = STAGE_RECORDS;
    if (stream->must_be_whole) name_columns(stream);
    atomic_store_explicit(&stream->has_header, true, memory_order_release);
}

static void read_header(struct range_job *job, struct window *window) {
    struct stream *stream = job->stream;
    while (window->line <= csv_rules_of(stream->decoder)->skip_rows)
        if (window->at == window->end || !frame_skip_line(window)) return;
    if (csv_header_read(stream->decoder, window, stream->arena, &((struct csv_stream *)stream)->header))
        accept_header(job);
}

static bool is_header(const char *line, const char *end) {
    line = without_byte_order_mark((struct str){line, (size_t)(end - line)}).data;
    return !text_starts_with(line, "sep=") && line + strspn(line, " \t\r,;|") < end;
}

static size_t header_size(const struct decoder *decoder, struct str start) {
    const struct csv_rules *rules = csv_rules_of(decoder);
    const char *at = start.data;
    bool wants_header = rules->has_header;
    for (int64_t line = 0; line < rules->skip_rows || wants_header; line++) {
        const char *end = memchr(at, '\n', start.length - (size_t)(at - start.data));
        if (!end) break;
        if (line >= rules->skip_rows && is_header(at, end)) wants_header = false;
        at = end + 1;
    }
    return (size_t)(at - start.data);
}

/* Framing */

/* A spreadsheet saves an empty row as its delimiters, but a dump does not. In one column, spaces are a value. */
static inline bool is_blank(const struct csv_layout *layout, struct str text) {
    if (!text.length) return layout->cell_count != 1 || !csv_is_dump(layout->dialect);
    if (text.data[0] != ' ' && text.data[0] != '\t' && text.data[0] != layout->dialect.delimiter) return false;
    return layout->cell_count != 1 && !csv_is_dump(layout->dialect) && csv_is_blank(layout->dialect, text);
}

/* Joined files repeat their header, and their byte-order mark. */
static inline bool repeats_header(struct str header, struct str text) {
    return text.length - header.length <= 3 && header.length &&
           text.data[text.length - 1] == header.data[header.length - 1] &&
           str_equal(without_byte_order_mark(text), header);
}

static inline bool is_skipped(const struct csv_header *header, const struct frame *frame) {
    return (is_blank(&header->layout, frame->text) || repeats_header(header->text, frame->text)) && !frame->flaw;
}

/* Tested while the record is in the cache, so that `prepare` need not go over the usual range again. */
static inline void note_frame(struct range_job *job, const struct csv_header *header, const struct frame *frame) {
    job->spans_lines |= frame->spans_lines;
    if (UNLIKELY(is_skipped(header, frame))) job->has_skipped_frames = true;
}

static void guess(struct range_job *job, struct window window) {
    const struct csv_header *header = header_of(job->stream);
    struct csv_dialect dialect = header->layout.dialect;
    for (size_t limit = decoder_record_limit(job->stream->decoder);; job->guessed.count++) {
        job->after_guess = window;
        struct frame *frame = frames_reserve(&job->guessed, job->piece->arena);
        if (!csv_frame_next(&window, dialect, limit, frame) || is_long(frame->flaw)) return;
        note_frame(job, header, frame);
    }
}

static bool skip_long_record(struct csv_stream *stream, struct window *window) {
    stream->base.is_skipping = !frame_skip_record(window, stream->header.layout.dialect, &stream->skipping);
    return !stream->base.is_skipping;
}

static bool frame_until(struct range_job *job, struct window *window, const char *stop, struct frames *frames) {
    struct csv_stream *stream = (struct csv_stream *)job->stream;
    const struct csv_layout *layout = &stream->header.layout;
    for (size_t limit = decoder_record_limit(stream->base.decoder);; frames->count++) {
        if (UNLIKELY(stream->skipping) && !skip_long_record(stream, window)) return false;
        if (window->at >= stop) return true;
        struct frame *frame = frames_reserve(frames, job->piece->arena);
        if (!csv_frame_next(window, layout->dialect, limit, frame)) return false;
        note_frame(job, &stream->header, frame);
        if (UNLIKELY(is_long(frame->flaw)))
            stream->skipping = frame_resolve_long(window, layout->dialect, layout->cell_count, limit, frame);
    }
}

static bool merges_rows(const struct stream *stream, const struct frame *frame, int64_t first_line) {
    const struct csv_layout *layout = &header_of(stream)->layout;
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
            int flaw = line == frame->line || !rest.data ? FLAW_MERGING_QUOTE : FLAW_NONE;
            frames_add(&parted, job->piece->arena, (struct frame){text, line, flaw});
        }
    }
    return parted;
}

/* Neither kind of line has a value to lose, but Spark gives a row of nulls for bare delimiters. */
static void drop_skipped(const struct stream *stream, struct frames *frames, int64_t first_line) {
    const struct decoder *decoder = stream->decoder;
    size_t kept = 0;
    for (const struct frame *frame = frames->items; frame < frames->items + frames->count; frame++) {
        if (!is_skipped(header_of(stream), frame))
            frames->items[kept++] = *frame;
        else if (frame->text.length && notice_is_due(decoder, STR("a skipped line")))
            report(decoder->reporter, REPORT_INFO,
                   "%s: line %lld of %s has no value or repeats the header, so it is skipped. Other such lines are not "
                   "mentioned",
                   decoder->owner, (long long)first_line + frame->line, stream->file);
    }
    frames->count = kept;
}

static void prepare_frames(const struct range_job *job, struct frames *frames, int64_t first_line) {
    size_t count = frames->count;
    if (job->spans_lines && csv_rules_of(job->stream->decoder)->doubts_quotes)
        *frames = without_merged_rows(job, *frames, first_line);
    if (count && (job->has_skipped_frames || frames->count > count)) drop_skipped(job->stream, frames, first_line);
}

static void prepare(struct range_job *job) {
    int64_t line = job->stream->lines_left_out;
    prepare_frames(job, &job->before, line);
    prepare_frames(job, &job->guessed, line + job->guess_line);
    prepare_frames(job, &job->after, line);
}

static const char *flaw_message(const struct range_job *job, int flaw) {
    if (flaw == FLAW_ENDLESS_QUOTE) job->stream->dropped_bytes = true;
    return csv_flaw_message(header_of(job->stream)->layout.dialect, flaw, job->piece->arena);
}

static const char *find_truncation(struct range_job *job, struct str text, bool is_last) {
    const struct stream *stream = job->stream;
    if (!is_last) return NULL;
    if (stream->stage != STAGE_RECORDS) return "it ends before its header or its first record; " WHOLE_FILE_ADVICE;
    const struct frame *stray = job_last_flawed(job, FLAW_STRAY_QUOTE);
    const char *end = text.data + text.length;
    bool is_inside = false;
    for (const char *at = stray ? stray->text.data : end; at < end; at++)
        is_inside ^= *at == header_of(stream)->layout.dialect.quote;
    if (is_inside) return "it ends inside a quoted cell, so it was cut short; " WHOLE_FILE_ADVICE;
    job->lacks_final_break = text.length && !is_line_break(end[-1]);
    if (!stream->has_frames && job->lacks_final_break && header_of(stream)->lacks_columns)
        return "it ends inside its header, so it was cut short; " WHOLE_FILE_ADVICE;
    return NULL;
}

const struct record_format csv_records = {
    .decode = decode,
    .stream_size = sizeof(struct csv_stream),
    .start = start,
    .read_header = read_header,
    .header_size = header_size,
    .guess = guess,
    .frame = frame_until,
    .prepare = prepare,
    .flaw_message = flaw_message,
    .find_truncation = find_truncation,
    .trim = csv_trim_message,
    .frame_message = csv_frame_message,
};
