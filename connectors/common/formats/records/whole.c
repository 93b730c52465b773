/*
 * A file of a table must be whole: a join with a part of it gives wrong rows that no reject accounts for. These are
 * the signs that it is not. A bad record among good ones is no such sign, and neither is a missing final line break.
 */
#include "connectors/common/formats/records/record_format.h"

#include <ctype.h>
#include <inttypes.h>

void stream_require_whole(struct stream *stream, bool may_be_empty, struct named_columns *named) {
    stream->must_be_whole = true;
    stream->may_be_empty = may_be_empty;
    stream->named = named;
}

static bool has_text(struct str text) {
    text = without_byte_order_mark(text);
    for (size_t i = 0; i < text.length; i++)
        if (!isspace((unsigned char)text.data[i])) return true;
    return false;
}

const struct frame *job_last_flawed(const struct range_job *job, int flaw) {
    const struct frames *lists[] = {&job->after, &job->guessed, &job->before};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = lists[list]->count; i-- > 0;)
            if (lists[list]->items[i].flaw == flaw) return &lists[list]->items[i];
    return NULL;
}

void whole_note_turn(struct range_job *job, struct str text, bool is_last) {
    struct stream *stream = job->stream;
    const struct record_format *format = stream->decoder->format->records;
    stream->has_text = stream->has_text || has_text(text);
    job->has_first_frame = !stream->has_frames;
    stream->has_frames |= job->before.count + job->guessed.count + job->after.count > 0;
    if (job->refusal || stream->problem)
        job->defect = job->refusal ? job->refusal : stream->problem;
    else if (job->damage) /* After its semicolon, the message says which rows a source would have read. */
        job->defect =
            arena_printf(job->piece->arena, "%.*s; " WHOLE_FILE_ADVICE, (int)strcspn(job->damage, ";"), job->damage);
    else if (!stream->has_text)
        job->defect = is_last && !stream->may_be_empty ? "it is empty; " EMPTY_TABLE_ADVICE : NULL;
    else if (format->find_truncation)
        job->defect = format->find_truncation(job, text, is_last);
}

bool whole_check(const struct range_job *job, const char *defect) {
    return !defect || error_set(job->piece->err, ERR_DATA, "%s: %s", job->stream->file, defect);
}

bool whole_check_records(const struct range_job *job, const struct pending *pending, bool are_first) {
    struct arena *arena = job->piece->arena;
    uint32_t last = pending->count - 1;
    if (!pending->left && job->lacks_final_break && pending->failures[last])
        return whole_check(job, arena_printf(arena,
                                             "line %" PRId64 " is malformed and has no line break, so the file was "
                                             "cut short (%s); " WHOLE_FILE_ADVICE,
                                             pending->lines[last], pending->failures[last]));
    if (!are_first || !job->has_first_frame) return true;
    for (uint32_t i = 0; i <= last; i++)
        if (!pending->failures[i]) return true;
    return whole_check(job, arena_printf(arena,
                                         "it starts with nothing but malformed records (line %" PRId64 ": %s); "
                                         "correct it, or the table's `format` or `schema`",
                                         pending->lines[0], pending->failures[0]));
}
