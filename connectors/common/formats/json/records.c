/* Finds the records of JSON files and messages, and tells whether a table's file is whole. */
#include "connectors/common/formats/debezium/json.h"
#include "connectors/common/formats/json/framing.h"
#include "connectors/common/formats/json/json.h"
#include "connectors/common/formats/records/record_format.h"

#define SHOWN_KEY_BYTES ((size_t)100)
#define CONFLUENT_HEADER_SIZE 5

static bool decode(struct record_set *set) {
    return set->decoder->drift ? drift_decode_json(set) : decode_json(set) != NULL;
}

/* Files */

struct json_stream {
    struct stream base;
    struct json_framer framer;
};

static void guess(struct range_job *job, struct window window) {
    size_t limit = decoder_record_limit(job->stream->decoder);
    bool has_cr = memchr(window.at, '\r', (size_t)(window.end - window.at));
    struct frames guessed = job->guessed;
    while (window.at < window.end &&
           json_frame_line(&window, limit, has_cr, frames_reserve(&guessed, job->piece->arena)))
        guessed.count++;
    job->guessed = guessed;
    job->after_guess = window;
}

static bool frame_until(struct range_job *job, struct window *window, const char *stop, struct frames *frames) {
    struct json_framer *framer = &((struct json_stream *)job->stream)->framer;
    size_t limit = decoder_record_limit(job->stream->decoder);
    bool framed = true;
    while (framed && (window->at < stop || !json_framer_at_rest(framer))) {
        framed = json_frame_next(framer, window, limit, frames_reserve(frames, job->piece->arena));
        frames->count += framed;
    }
    job->stream->is_skipping = framer->activity == JSON_SKIPPING;
    return framed;
}

/* The decoder needs a line break after each record, so a record without one is copied. */
static void end_frames(const struct range_job *job, struct frames frames) {
    for (size_t i = 0; i < frames.count; i++) {
        struct str *text = &frames.items[i].text;
        if (is_line_break(text->data[text->length])) continue;
        char *copy = arena_alloc(job->piece->arena, text->length + 1);
        *bytes_put(copy, text->data, text->length) = '\n';
        text->data = copy;
    }
}

/* Guessed frames are whole lines between braces, so they need nothing. */
static void prepare(struct range_job *job) {
    end_frames(job, job->before);
    end_frames(job, job->after);
}

static const char *flaw_message(const struct range_job *job, int flaw) {
    (void)job, (void)flaw;
    return "the array that opens on this line is never closed, so the file may have been cut short; its whole "
           "elements were read";
}

/*
 * A line that json_frame_line took may hold several documents. Looking for that only in lines that did not decode costs
 * the others nothing. Returns all the records, with such lines split, or no frames if there are none.
 */
static struct frames split_lines(const struct range_job *job, const struct pending *pending) {
    struct arena *arena = job->piece->arena;
    struct frames frames = {0};
    for (uint32_t i = 0; i < pending->count; i++) {
        struct frame whole = {pending->records[i], pending->lines[i], pending->flaws[i]};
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
    if (frames.count == pending->count) frames.count = 0;
    end_frames(job, frames);
    return frames;
}

/* Tables */

static const char *find_truncation(struct range_job *job, struct str text, bool is_last) {
    (void)text;
    const struct json_framer *framer = &((struct json_stream *)job->stream)->framer;
    if (framer->array_damaged || job_last_flawed(job, FLAW_OPEN_ARRAY))
        return "its array is not closed properly, so it was cut short or damaged; " WHOLE_FILE_ADVICE;
    return is_last && framer->progress.depth ? "it ends inside a record, so it was cut short; " WHOLE_FILE_ADVICE
                                             : NULL;
}

/* A service's error, saved in place of its data, is good JSON that would give one row of nulls. */
static const char *check_keys(const struct range_job *job, const struct pending *pending) {
    const struct type *schema = job->stream->decoder->schema;
    struct arena *arena = job->piece->arena;
    struct str unknown = {0};
    for (uint32_t i = 0; i < pending->count && schema->field_count; i++) {
        struct str rest, key, value;
        if (!json_parse(arena, pending->records[i], &rest) || json_kind_of(rest) != JSON_OBJECT) continue;
        while (json_next(arena, &rest, &key, &value)) {
            for (size_t column = 0; column < schema->field_count; column++)
                if (str_equal(str_of(schema->fields[column].name), key)) return NULL;
            if (!unknown.length) unknown = key;
        }
    }
    if (!unknown.length) return NULL;
    return arena_printf(arena,
                        "it starts with records that have keys such as '%.*s', but none of the "
                        "schema's columns, such as '%s'; correct it, or the table's `schema`",
                        (int)MIN(unknown.length, SHOWN_KEY_BYTES), unknown.data, schema->fields[0].name);
}

/* For decoded rows, every column counts as named: the join itself finds a key that is null throughout. Records that
 * are held back for a schema change give no rows, so their keys are looked at. */
static void name_columns(const struct range_job *job, const struct pending *pending, bool held_back) {
    const struct decoder *decoder = job->stream->decoder;
    struct named_columns *named = job->stream->named;
    struct arena *arena = job->piece->arena;
    named->is_known = true;
    for (size_t i = 0; !held_back && i < decoder->output->field_count; i++) named->has[i] = true;
    for (uint32_t i = 0; held_back && i < pending->count; i++) {
        struct str rest, key, value;
        if (!json_parse(arena, pending->records[i], &rest) || json_kind_of(rest) != JSON_OBJECT) continue;
        while (json_next(arena, &rest, &key, &value)) {
            int column = type_find_field(decoder->schema, arena_strndup(arena, key.data, key.length));
            if (column >= 0) named->has[column] = true;
        }
    }
}

/* Messages */

/* Confluent's serializer puts a zero byte and the schema's id before the JSON. */
static struct str without_confluent_header(struct str message) {
    if (message.length <= CONFLUENT_HEADER_SIZE + 1 || message.data[0]) return message;
    struct str rest = {message.data + CONFLUENT_HEADER_SIZE, message.length - CONFLUENT_HEADER_SIZE};
    /* UTF-16BE and UTF-32BE start with a zero too, but have more of them. */
    return rest.data[0] && rest.data[1] && strchr("{[n \t\r\n", rest.data[0]) ? rest : message;
}

/* True only of one line on which no object follows a closing bracket. */
static bool is_one_object(struct str text) {
    if (text.data[0] != '{' || text.data[text.length - 1] != '}') return false;
    const char *at = scan_any(text.data + 1, '{', '\n', '\r', '{');
    while (*at == '{' && at[at[-1] == ' ' ? -2 : -1] == ':') at = scan_any(at + 1, '{', '\n', '\r', '{');
    return at == text.data + text.length;
}

static void add_frame(struct message_framer *framer, struct frame frame) {
    static const char open_array[] =
        "an array is never closed, so the message may have been cut short; its whole elements were read";
    message_add_frame(framer, frame.text, frame.flaw ? open_array : NULL);
}

/* Most messages hold one record, which shows without framing them. */
static const char *frame_message(struct message_framer *framer, struct str text) {
    if (LIKELY(is_one_object(text))) {
        message_add_frame(framer, text, NULL);
        return NULL;
    }
    if (!text.data[0] && !framer->encoding)
        return "the message starts with a zero byte, as in Confluent's framing, but no JSON follows the schema's "
               "id; if it is Avro, set format: avro and schema_registry";
    struct window window = {text.data, text.data + text.length, true, true, 1};
    struct json_framer json = {0};
    for (struct frame frame; json_frame_next(&json, &window, text.length, &frame);) {
        /* json_frame_line takes a line of several documents as one frame, so such a line is framed again. */
        struct window line = {frame.text.data, frame.text.data + frame.text.length, true, true, 1};
        struct json_framer inner = {0};
        bool is_whole_line = frame.text.length && frame.text.data[0] == '{' && json_framer_at_rest(&json);
        if (!is_whole_line || is_one_object(frame.text))
            add_frame(framer, frame);
        else
            while (json_frame_next(&inner, &line, text.length, &frame)) add_frame(framer, frame);
    }
    return NULL;
}

const struct record_format json_records = {
    .decode = decode,
    .decode_changes = debezium_decode_json,
    .stream_size = sizeof(struct json_stream),
    .guess = guess,
    .frame = frame_until,
    .prepare = prepare,
    .flaw_message = flaw_message,
    .split = split_lines,
    .find_truncation = find_truncation,
    .check_start = check_keys,
    .name_columns = name_columns,
    .unwrap = without_confluent_header,
    .trim = without_confluent_header,
    .frame_message = frame_message,
};
