/* Unpacks messages, has their format take them apart into records, and decodes those. */
#include "config/size_text.h"
#include "connectors/common/formats/notices.h"
#include "connectors/common/formats/records/record_format.h"
#include "connectors/common/formats/records/signature.h"
#include "connectors/common/formats/records/unpacker.h"
#include "connectors/common/formats/registry/format.h"
#include "core/text/encoding.h"

#define COPY_BLOCK_SIZE ((size_t)32 << 10)
/* No further message is taken once so much has been allocated for those before it. */
#define FRAMED_BUDGET budget_share(32, (size_t)4 << 20)
/* What a record takes in the arrays of message_records, which grow fourfold. */
#define FRAMED_RECORD_BYTES 256

static void *grown(const struct message_framer *framer, const void *items, size_t item_size) {
    void *larger = arena_alloc(framer->arena, framer->out->capacity * item_size);
    bytes_put(larger, items, framer->out->count * item_size);
    return larger;
}

static void reserve(const struct message_framer *framer, size_t capacity) {
    struct message_records *out = framer->out;
    out->capacity = capacity;
    out->texts = grown(framer, out->texts, sizeof *out->texts);
    out->originals = grown(framer, out->originals, sizeof *out->originals);
    out->failures = grown(framer, out->failures, sizeof *out->failures);
    out->messages = grown(framer, out->messages, sizeof *out->messages);
}

static void add_record(const struct message_framer *framer, struct str text, const char *failure) {
    struct message_records *out = framer->out;
    if (UNLIKELY(out->count == out->capacity)) reserve(framer, out->capacity * 4);
    out->texts[out->count] = out->originals[out->count] = text;
    out->failures[out->count] = failure;
    out->messages[out->count++] = framer->message;
}

/* The decoder needs a line break after each record. */
static struct str with_line_break(struct message_framer *framer, struct str text) {
    if (UNLIKELY((size_t)(framer->room_end - framer->room) <= text.length)) {
        size_t size = MAX(text.length + 1, COPY_BLOCK_SIZE);
        framer->room = arena_alloc(framer->arena, size);
        framer->room_end = framer->room + size;
    }
    struct str copy = {framer->room, text.length};
    framer->room = bytes_put(bytes_put(framer->room, text.data, text.length), "\n", 1);
    return copy;
}

/* The next three return false only when a converter cannot be loaded. Bad data sets `*problem`. */

static bool decompress_message(struct message_framer *framer, enum compression compression, struct str *message,
                               const char **problem) {
    size_t limit = decoder_record_limit(framer->decoder);
    struct unpacker *unpacker = unpacker_new(compression, framer->decoder->encoding);
    struct buffer text = {.arena = framer->arena};
    struct str input = *message;
    struct unpacked unpacked;
    do {
        size_t room = MIN(MAX(text.length, 4 * message->length + TRANSCODE_ROOM), limit + TRANSCODE_ROOM);
        unpacked = unpack(unpacker, &input, true, buffer_reserve(&text, room), room, framer->err);
        text.length += unpacked.length;
    } while (unpacked.more && text.length <= limit);
    *message = buffer_str(&text);
    *problem = text.length > limit ? too_long_message(framer->decoder, framer->arena)
               : unpacked.problem  ? arena_strdup(framer->arena, unpacked.problem)
                                   : unpacked_text_problem(*message);
    unpacker_free(unpacker);
    framer->encoding = unpacked.encoding;
    return !unpacked.failed;
}

static bool transcode_message(struct message_framer *framer, struct str *message) {
    bool is_usual = framer->encoding == framer->decoder->encoding;
    if (is_usual && !framer->transcoder) framer->transcoder = transcoder_new(framer->encoding, framer->err);
    struct transcoder *transcoder = is_usual ? framer->transcoder : transcoder_new(framer->encoding, framer->err);
    if (!transcoder) return false;
    *message = transcode_whole(transcoder, *message, framer->arena);
    if (!is_usual) transcoder_free(transcoder);
    return true;
}

/* Leaves UTF-8 in `*message`. */
static bool unpack_message(struct message_framer *framer, struct str *message, const char **problem) {
    const struct decoder *decoder = framer->decoder;
    framer->encoding = NULL;
    if (LIKELY(!decoder->encoding && message->length >= 2 && memcmp(message->data, "{\"", 2) == 0)) return true;
    if (decoder->format->records->unwrap) *message = decoder->format->records->unwrap(*message);
    struct signature signature = signature_of(*message, decoder->encoding);
    *problem = signature.problem;
    framer->encoding = signature.encoding;
    if (signature.compression && !decompress_message(framer, signature.compression, message, problem)) return false;
    if (signature.encoding && !transcode_message(framer, message)) return false;
    *message = without_byte_order_mark(*message);
    return true;
}

/* The whole message is in memory anyway, so the reject of a record that is too long keeps all of it. */
static inline const char *record_problem(const struct message_framer *framer, struct str text, const char *problem) {
    if (UNLIKELY(text.length > decoder_record_limit(framer->decoder)))
        return too_long_message(framer->decoder, framer->arena);
    if (UNLIKELY(framer->encoding) && !problem && memchr(text.data, UNDECODABLE, text.length))
        return undecodable_message(framer->encoding, framer->arena);
    return problem;
}

void message_add_frame(struct message_framer *framer, struct str text, const char *problem) {
    if (UNLIKELY(!column_room_take(&framer->record_room, 1, FRAMED_RECORD_BYTES))) return;
    add_record(framer, is_line_break(text.data[text.length]) ? text : with_line_break(framer, text),
               record_problem(framer, text, problem));
}

/*
 * A replay transcodes each reject again. So the reject of a message's only record keeps the message's own bytes, and
 * that of one record among several gets a byte-order mark, which says that it is UTF-8 already.
 */
static void keep_encoding(const struct message_framer *framer, size_t first, struct str message) {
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

static bool frame_message(struct message_framer *framer, struct str message) {
    const struct record_format *format = message.data ? framer->decoder->format->records : NULL;
    struct str text = message;
    const char *problem = NULL;
    size_t first = framer->out->count;
    if (format && !unpack_message(framer, &text, &problem)) return false;
    framer->record_room = (struct column_room){framer->largest_item};
    if (format && !problem) problem = format->frame_message(framer, with_line_break(framer, text));
    if (UNLIKELY(framer->record_room.is_exceeded)) {
        framer->out->count = first;
        problem = arena_printf(framer->arena,
                               "the message holds too many records to be decoded within memory_limit (%s); raise that",
                               size_text((int64_t)budget_limit(budget_current())).text);
    }
    if (!format || problem)
        add_record(framer, message, problem);
    else if (framer->decoder->encoding)
        keep_encoding(framer, first, message);
    return true;
}

uint32_t frame_messages(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                        const struct str *messages, uint32_t count, struct message_records *records,
                        struct error *err) {
    struct message_framer framer = {decoder, arena, err, records, .largest_item = budget_largest_item()};
    *records = (struct message_records){0};
    reserve(&framer, count);
    size_t most_used = arena_used(arena) + FRAMED_BUDGET;
    for (; framer.message < count && records->count < BATCH_ROWS && arena_used(arena) < most_used; framer.message++) {
        size_t before = records->count;
        if (!frame_message(&framer, messages[framer.message])) {
            framer.message = 0;
            break;
        }
        if (UNLIKELY(records->count == before) && notice_is_due(decoder, STR("a message without records")))
            report(decoder->reporter, REPORT_INFO,
                   "%s: a message of %s holds no record, so it gives no row. Other such messages are not mentioned",
                   decoder->owner, origin_text(origin, arena));
    }
    transcoder_free(framer.transcoder);
    return framer.message;
}

/* For messages of one record each: replaces them with copies in UTF-8, each with a line break after it. */
static bool copy_records(struct record_set *set, struct error *err) {
    struct str (*trim)(struct str) = set->decoder->format->records->trim;
    struct message_framer framer = {set->decoder, set->arena, err, .encoding = set->decoder->encoding};
    struct str *copies = ARENA_ARRAY(set->arena, struct str, set->count);
    for (uint32_t i = 0; i < set->count; i++) {
        struct str text = set->records[i];
        if (!text.data) continue;
        if (framer.encoding && !transcode_message(&framer, &text)) return false;
        set->failures[i] = record_problem(&framer, text, set->failures[i]);
        copies[i] = with_line_break(&framer, trim ? trim(text) : text);
    }
    transcoder_free(framer.transcoder);
    set->records = copies;
    return true;
}

bool decode_messages(struct record_set set, bool are_framed, struct batch **batch, struct error *err) {
    const struct format_type *format = set.decoder->format;
    if (!format->records) return format->registry->decode(&set, batch, err);
    if (!are_framed && !copy_records(&set, err)) return false;
    *batch = decode_records(set);
    return true;
}
