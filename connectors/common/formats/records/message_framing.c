/* Takes messages apart with the framers of files. Most hold one record, which is told without framing them. */
#include "connectors/common/formats/csv/messages.h"
#include "connectors/common/formats/csv/multi_line.h"
#include "connectors/common/formats/csv/read.h"
#include "connectors/common/formats/json/framing.h"
#include "connectors/common/formats/notices.h"
#include "connectors/common/formats/records/encoding.h"
#include "connectors/common/formats/records/messages.h"
#include "connectors/common/formats/records/signature.h"
#include "connectors/common/formats/records/unpacker.h"

#define COPY_BLOCK_SIZE ((size_t)32 << 10)
/* No further message is taken once so much has been allocated for those before it. */
#define FRAMED_BUDGET ((size_t)4 << 20)

struct framer {
    const struct decoder *decoder;
    struct arena *arena;
    struct message_records *out;
    uint32_t message;
    char *room, *room_end;         /* For copies, which lie end to end so that their UTF-8 is checked in one call. */
    struct transcoder *transcoder; /* From decoder->encoding, once one is needed. */
    const char *encoding;          /* That the message at hand was turned from, or NULL. */
    struct message_header header;  /* Of the message at hand. */
};

static void *grown(const struct framer *framer, const void *items, size_t item_size) {
    void *larger = arena_alloc(framer->arena, framer->out->capacity * item_size);
    bytes_put(larger, items, framer->out->count * item_size);
    return larger;
}

static void reserve(const struct framer *framer, size_t capacity) {
    struct message_records *out = framer->out;
    out->capacity = capacity;
    out->texts = grown(framer, out->texts, sizeof *out->texts);
    out->originals = grown(framer, out->originals, sizeof *out->originals);
    out->failures = grown(framer, out->failures, sizeof *out->failures);
    out->messages = grown(framer, out->messages, sizeof *out->messages);
}

static void add_record(const struct framer *framer, struct str text, const char *failure) {
    struct message_records *out = framer->out;
    if (UNLIKELY(out->count == out->capacity)) reserve(framer, out->capacity * 4);
    out->texts[out->count] = out->originals[out->count] = text;
    out->failures[out->count] = failure;
    out->messages[out->count++] = framer->message;
}

/* The decoder needs a line break after each record. */
static struct str with_line_break(struct framer *framer, struct str text) {
    if (UNLIKELY((size_t)(framer->room_end - framer->room) <= text.length)) {
        size_t size = MAX(text.length + 1, COPY_BLOCK_SIZE);
        framer->room = arena_alloc(framer->arena, size);
        framer->room_end = framer->room + size;
    }
    struct str copy = {framer->room, text.length};
    framer->room = bytes_put(bytes_put(framer->room, text.data, text.length), "\n", 1);
    return copy;
}

/* Unpacking */

static const char *decompress_message(struct framer *framer, enum compression compression, struct str *message) {
    size_t limit = framer->decoder->max_record_size;
    struct unpacker *unpacker = unpacker_new(compression, framer->decoder->encoding);
    struct buffer text = {.arena = framer->arena};
    struct str input = *message;
    struct unpacked unpacked;
    do {
        size_t room = MIN(MAX(text.length, 4 * message->length + TRANSCODE_ROOM), limit + TRANSCODE_ROOM);
        unpacked = unpack(unpacker, &input, true, buffer_reserve(&text, room), room);
        text.length += unpacked.length;
    } while (unpacked.more && text.length <= limit);
    const char *problem = text.length > limit ? too_long_message(limit, framer->arena)
                          : unpacked.problem  ? arena_strdup(framer->arena, unpacked.problem)
                                              : NULL;
    unpacker_free(unpacker);
    framer->encoding = unpacked.encoding;
    *message = buffer_str(&text);
    return problem ? problem : unpacked_text_problem(*message);
}

static struct str transcode_message(struct framer *framer, struct str message) {
    bool is_usual = framer->encoding == framer->decoder->encoding;
    if (is_usual && !framer->transcoder) framer->transcoder = transcoder_new(framer->encoding);
    struct transcoder *transcoder = is_usual ? framer->transcoder : transcoder_new(framer->encoding);
    message = transcode_whole(transcoder, message, framer->arena);
    if (!is_usual) transcoder_free(transcoder);
    return message;
}

/* Leaves UTF-8 in `*message`, or returns why it has no text. */
static const char *unpack_message(struct framer *framer, struct str *message) {
    const struct decoder *decoder = framer->decoder;
    framer->encoding = NULL;
    if (LIKELY(!decoder->encoding && message->length >= 2 && memcmp(message->data, "{\"", 2) == 0)) return NULL;
    if (decoder->format == FORMAT_JSON) *message = without_confluent_header(*message);
    struct signature signature = signature_of(*message, decoder->encoding);
    const char *problem = signature.problem;
    framer->encoding = signature.encoding;
    if (signature.compression)
        problem = decompress_message(framer, signature.compression, message);
    else if (signature.encoding)
        *message = transcode_message(framer, *message);
    else if (decoder->format == FORMAT_JSON && message->length && !message->data[0])
        problem = "the message starts with a zero byte, as in Confluent's framing, but no JSON follows the schema's "
                  "id; if it is Avro, set format: avro and schema_registry";
    *message = without_byte_order_mark(*message);
    return problem;
}

/* Framing */

static const char *flaw_problem(const struct framer *framer, struct frame frame) {
    if (is_long(frame.flaw)) return too_long_message(framer->decoder->max_record_size, framer->arena);
    if (frame.flaw == FLAW_OPEN_ARRAY)
        return "an array is never closed, so the message may have been cut short; its whole elements were read";
    if (frame.flaw == FLAW_MERGING_QUOTE)
        return "this line has one of two quotes that enclose lines which look like rows; " MERGED_ROWS_ADVICE;
    if (frame.flaw) return stray_quote_message(framer->decoder->csv.dialect, framer->arena);
    if (framer->encoding && memchr(frame.text.data, UNDECODABLE, frame.text.length))
        return undecodable_message(framer->encoding, framer->arena);
    return NULL;
}

/* The whole message is in memory anyway, so a record that is too long is framed to its end, and its reject keeps all.
 */
static void add_frame(struct framer *framer, struct frame frame) {
    if (frame.text.length > framer->decoder->max_record_size) frame.flaw = FLAW_TOO_LONG;
    const char *problem = UNLIKELY(frame.flaw || framer->encoding) ? flaw_problem(framer, frame) : NULL;
    if (!is_line_break(frame.text.data[frame.text.length])) frame.text = with_line_break(framer, frame.text);
    if (framer->header.cell_count && !problem)
        problem = message_header_apply(framer->decoder, framer->arena, framer->header, &frame.text);
    add_record(framer, frame.text, problem);
}

/* True only of one line on which no object follows a closing bracket. */
static bool is_one_object(struct str text) {
    if (text.data[0] != '{' || text.data[text.length - 1] != '}') return false;
    const char *at = scan_any(text.data + 1, '{', '\n', '\r', '{');
    while (*at == '{' && at[at[-1] == ' ' ? -2 : -1] == ':') at = scan_any(at + 1, '{', '\n', '\r', '{');
    return at == text.data + text.length;
}

static void frame_json(struct framer *framer, struct str text) {
    if (LIKELY(is_one_object(text))) {
        add_frame(framer, (struct frame){text});
        return;
    }
    struct window window = {text.data, text.data + text.length, true, true, 1};
    struct json_framer json = {0};
    for (struct frame frame; json_frame_next(&json, &window, text.length, &frame);) {
        /* The short cut for lines takes documents side by side for one. */
        struct window line = {frame.text.data, frame.text.data + frame.text.length, true, true, 1};
        struct json_framer inner = {0};
        bool is_whole_line = frame.text.length && frame.text.data[0] == '{' && json_framer_at_rest(&json);
        if (!is_whole_line || is_one_object(frame.text))
            add_frame(framer, frame);
        else
            while (json_frame_next(&inner, &line, text.length, &frame)) add_frame(framer, frame);
    }
}

static void add_csv_frame(struct framer *framer, struct frame frame) {
    const struct decoder *decoder = framer->decoder;
    struct csv_dialect dialect = decoder->csv.dialect;
    size_t cell_count = framer->header.cell_count ? framer->header.cell_count : decoder->schema->field_count;
    if (!frame.flaw &&
        (!frame.text.length || (cell_count > 1 && !csv_is_dump(dialect) && csv_is_blank(dialect, frame.text))))
        return;
    if (!frame.spans_lines || !decoder->csv.doubts_quotes ||
        csv_judge_lines(dialect, frame.text, cell_count) != LINES_OF_ROWS) {
        add_frame(framer, frame);
        return;
    }
    for (struct str rest = frame.text, line; csv_next_line(&rest, &line);) {
        bool has_quote = line.data == frame.text.data || !rest.data;
        add_csv_frame(framer, (struct frame){line, .flaw = has_quote ? FLAW_MERGING_QUOTE : FLAW_NONE});
    }
}

static void frame_lines(struct framer *framer, struct str text) {
    const struct decoder *decoder = framer->decoder;
    struct window window = {text.data, text.data + text.length, true, true, 1};
    /* A record of nulls or an empty text, as the sink writes them, is a row where it is the whole message. */
    if (LIKELY(scan_any(text.data, '\n', '\r', '\n', '\r') == window.end && !decoder->csv.skip_rows)) {
        add_frame(framer, (struct frame){text});
        return;
    }
    while (window.line <= decoder->csv.skip_rows && window.at < window.end) frame_skip_line(&window);
    bool may_be_header = decoder->format == FORMAT_CSV && decoder->csv.doubts_header;
    for (struct frame frame; frame_next(&window, decoder->csv.dialect, text.length, &frame); may_be_header = false) {
        if (may_be_header && !frame.flaw && window.at < window.end)
            framer->header = message_header_read(decoder, framer->arena, frame.text);
        if (decoder->format == FORMAT_TEXT)
            add_frame(framer, frame);
        else if (!may_be_header || !framer->header.cell_count)
            add_csv_frame(framer, frame);
    }
    framer->header.cell_count = 0;
}

/* A replay would decode these again, unless they are the message's own bytes or a mark says that they are UTF-8. */
static void keep_encoding(const struct framer *framer, size_t first, struct str message) {
    struct message_records *out = framer->out;
    for (size_t i = first; i < out->count; i++) {
        struct buffer marked = {.arena = framer->arena};
        if (out->count > first + 1) {
            buffer_append_text(&marked, UTF8_BYTE_ORDER_MARK);
            buffer_append(&marked, out->texts[i].data, out->texts[i].length);
        }
        out->originals[i] = marked.length ? buffer_str(&marked) : message;
    }
}

static void frame_message(struct framer *framer, struct str message) {
    const struct decoder *decoder = framer->decoder;
    struct str text = message;
    bool is_text = message.data && decoder->format != FORMAT_AVRO;
    const char *problem = is_text ? unpack_message(framer, &text) : NULL;
    if (!is_text || problem) {
        add_record(framer, message, problem);
        return;
    }
    size_t first = framer->out->count;
    (decoder->format == FORMAT_JSON ? frame_json : frame_lines)(framer, with_line_break(framer, text));
    if (decoder->encoding) keep_encoding(framer, first, message);
}

uint32_t frame_messages(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                        const struct str *messages, uint32_t count, struct message_records *records) {
    struct framer framer = {decoder, arena, records};
    *records = (struct message_records){0};
    reserve(&framer, count);
    size_t most_used = arena_used(arena) + FRAMED_BUDGET;
    for (; framer.message < count && records->count < BATCH_ROWS && arena_used(arena) < most_used; framer.message++) {
        size_t before = records->count;
        frame_message(&framer, messages[framer.message]);
        if (UNLIKELY(records->count == before) && notice_is_due(decoder, STR("a message without records")))
            report(decoder->reporter, REPORT_INFO,
                   "%s: a message of %s holds no record, so it gives no row. Other such messages are not mentioned",
                   decoder->owner, origin_text(origin, arena));
    }
    transcoder_free(framer.transcoder);
    return framer.message;
}
