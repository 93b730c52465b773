/*
 * A file of a table must be whole: a join with a part of it gives wrong rows that no reject accounts for. These are
 * the signs that it is not. A bad record among good ones is no such sign, and neither is a missing final line break.
 */
#include "connectors/common/formats/records/stream.h"

#include "core/json/json_read.h"

#include <ctype.h>
#include <inttypes.h>

#define SHOWN_KEY_BYTES ((size_t)100)

void stream_require_whole(struct stream *stream, bool may_be_empty, struct named_columns *named) {
    stream->must_be_whole = true;
    stream->may_be_empty = may_be_empty;
    stream->named = named;
}

static void note_columns(const struct stream *stream) {
    const struct decoder *decoder = stream->decoder;
    const struct csv_layout *layout = &stream->header.layout;
    struct named_columns *named = stream->named;
    if (!named->has || named->is_known || !layout->names) return;
    named->is_known = true;
    for (size_t i = 0; i < layout->cell_count; i++) {
        int column = type_find_field(decoder->schema, layout->names[i]);
        if (column >= 0) named->has[column] = true;
    }
    /* The rescued data column is in no file. */
    for (size_t i = decoder->schema->field_count; i < decoder->output->field_count; i++) named->has[i] = true;
}

static bool has_text(struct str text) {
    text = without_byte_order_mark(text);
    for (size_t i = 0; i < text.length; i++)
        if (!isspace((unsigned char)text.data[i])) return true;
    return false;
}

/* The job's last frame with this flaw, or NULL. */
static const struct frame *last_flawed(const struct range_job *job, enum flaw flaw) {
    const struct frames *lists[] = {&job->after, &job->guessed, &job->before};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = lists[list]->count; i-- > 0;)
            if (lists[list]->items[i].flaw == flaw) return &lists[list]->items[i];
    return NULL;
}

static bool ends_inside_quotes(const struct range_job *job, const char *end) {
    const struct frame *stray = last_flawed(job, FLAW_STRAY_QUOTE);
    if (!stray) return false;
    bool inside = false;
    for (const char *at = stray->text.data; at < end; at++) inside ^= *at == job->stream->header.layout.dialect.quote;
    return inside;
}

static const char *lack_at_end(const struct range_job *job, const char *end) {
    const struct stream *stream = job->stream;
    if (!stream->has_text) return stream->may_be_empty ? NULL : "it is empty; " EMPTY_TABLE_ADVICE;
    if (stream->decoder->format == FORMAT_JSON)
        return stream->json.progress.depth ? "it ends inside a record, so it was cut short; " WHOLE_FILE_ADVICE : NULL;
    if (stream->stage != STAGE_RECORDS) return "it ends before its header or its first record; " WHOLE_FILE_ADVICE;
    if (ends_inside_quotes(job, end)) return "it ends inside a quoted cell, so it was cut short; " WHOLE_FILE_ADVICE;
    if (!stream->has_frames && job->lacks_final_break && stream->header.lacks_columns)
        return "it ends inside its header, so it was cut short; " WHOLE_FILE_ADVICE;
    return NULL;
}

/* After its semicolon, the message says which rows a source would have read. */
static const char *damage_lack(const struct range_job *job) {
    return arena_printf(job->piece->arena, "%.*s; " WHOLE_FILE_ADVICE, (int)strcspn(job->damage, ";"), job->damage);
}

void whole_note_turn(struct range_job *job, struct str text, bool is_last) {
    struct stream *stream = job->stream;
    note_columns(stream);
    stream->has_text = stream->has_text || has_text(text);
    job->has_first_frame = !stream->has_frames;
    stream->has_frames |= job->before.count + job->guessed.count + job->after.count > 0;
    job->lacks_final_break =
        is_last && stream->decoder->format == FORMAT_CSV && text.length && !is_line_break(text.data[text.length - 1]);

    if (job->refusal || stream->header.problem)
        job->lack = job->refusal ? job->refusal : stream->header.problem;
    else if (job->damage)
        job->lack = damage_lack(job);
    else if (stream->json.array_damaged || last_flawed(job, FLAW_OPEN_ARRAY))
        job->lack = "its array is not closed properly, so it was cut short or damaged; " WHOLE_FILE_ADVICE;
    else if (is_last)
        job->lack = lack_at_end(job, text.data + text.length);
}

bool whole_refuse(const struct range_job *job, const char *lack) {
    return error_set(job->piece->err, ERR_DATA, "%s: %s", job->stream->file, lack);
}

static bool has_field(const struct type *schema, struct str name) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (str_equal(str_of(schema->fields[i].name), name)) return true;
    return false;
}

/* A service's error, saved in place of its data, is good JSON that would give one row of nulls. */
bool whole_check_keys(const struct range_job *job, const struct str *records, uint32_t count) {
    const struct decoder *decoder = job->stream->decoder;
    struct arena *arena = job->piece->arena;
    if (decoder->format != FORMAT_JSON || !job->has_first_frame || !decoder->schema || !decoder->schema->field_count)
        return true;
    struct str unknown_key = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct str rest, key, value;
        if (!json_parse(arena, records[i], &rest) || json_kind_of(rest) != JSON_OBJECT) continue;
        while (json_next(arena, &rest, &key, &value)) {
            if (has_field(decoder->schema, key)) return true;
            if (!unknown_key.length) unknown_key = key;
        }
    }
    return !unknown_key.length ||
           whole_refuse(job, arena_printf(arena,
                                          "it starts with records that have keys such as '%.*s', but none of the "
                                          "schema's columns, such as '%s'; correct it, or the table's `schema`",
                                          (int)MIN(unknown_key.length, SHOWN_KEY_BYTES), unknown_key.data,
                                          decoder->schema->fields[0].name));
}

/* Rows show by themselves whether a join key is null throughout. Records that are held back for a schema change do not.
 */
void whole_note_keys(const struct range_job *job, const struct str *records, uint32_t count, bool are_held_back) {
    const struct decoder *decoder = job->stream->decoder;
    struct named_columns *named = job->stream->named;
    struct arena *arena = job->piece->arena;
    if (decoder->format != FORMAT_JSON || !named->has) return;
    named->is_known = true;
    for (size_t i = 0; !are_held_back && i < decoder->output->field_count; i++) named->has[i] = true;
    for (uint32_t i = 0; are_held_back && i < count; i++) {
        struct str rest, key, value;
        if (!json_parse(arena, records[i], &rest) || json_kind_of(rest) != JSON_OBJECT) continue;
        while (json_next(arena, &rest, &key, &value)) {
            int column = type_find_field(decoder->schema, arena_strndup(arena, key.data, key.length));
            if (column >= 0) named->has[column] = true;
        }
    }
}

bool whole_check_records(const struct range_job *job, const struct origin *origin, const char *const *failures,
                         uint32_t count, bool are_first, bool are_last) {
    struct arena *arena = job->piece->arena;
    if (are_last && job->lacks_final_break && failures[count - 1])
        return whole_refuse(job, arena_printf(arena,
                                              "line %" PRId64 " is malformed and has no line break, so the file was "
                                              "cut short (%s); " WHOLE_FILE_ADVICE,
                                              origin->positions[count - 1], failures[count - 1]));
    if (!are_first || !job->has_first_frame) return true;
    for (uint32_t i = 0; i < count; i++)
        if (!failures[i]) return true;
    return whole_refuse(job, arena_printf(arena,
                                          "it starts with nothing but malformed records (line %" PRId64 ": %s); "
                                          "correct it, or the table's `format` or `schema`",
                                          origin->positions[0], failures[0]));
}
