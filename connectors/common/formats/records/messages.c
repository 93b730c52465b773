/* From messages of one record each, and from the records of any message, to a batch. */
#include "connectors/common/formats/records/messages.h"

#include "connectors/common/formats/decoder.h"
#include "connectors/common/formats/records/encoding.h"
#include "connectors/common/formats/records/framing.h"

#define CONFLUENT_HEADER_SIZE 5

struct str without_confluent_header(struct str message) {
    if (message.length <= CONFLUENT_HEADER_SIZE + 1 || message.data[0]) return message;
    struct str rest = {message.data + CONFLUENT_HEADER_SIZE, message.length - CONFLUENT_HEADER_SIZE};
    /* UTF-16BE and UTF-32BE start with a zero too, but have more of them. */
    return rest.data[0] && rest.data[1] && strchr("{[n \t\r\n", rest.data[0]) ? rest : message;
}

/* Copies a message to `*out`, and a newline after it. Many producers end a CSV record as they would in a file. */
static struct str copy_message(const struct decoder *decoder, struct str message, char **out) {
    if (decoder->format == FORMAT_JSON) message = without_confluent_header(message);
    if (decoder->format == FORMAT_CSV) {
        message = without_byte_order_mark(message);
        while (message.length && is_line_break(message.data[message.length - 1])) message.length--;
    }
    struct str copy = {*out, message.length};
    *out = bytes_put(bytes_put(*out, message.data, message.length), "\n", 1);
    return copy;
}

static const struct str *transcode_messages(const struct decoder *decoder, struct arena *arena,
                                            const struct str *messages, uint32_t count, const char **failures) {
    struct str *texts = ARENA_ARRAY(arena, struct str, count);
    struct transcoder *transcoder = transcoder_new(decoder->encoding);
    for (uint32_t i = 0; i < count; i++) {
        if (!messages[i].data) continue;
        texts[i] = transcode_whole(transcoder, messages[i], arena);
        if (memchr(texts[i].data, UNDECODABLE, texts[i].length))
            failures[i] = undecodable_message(decoder->encoding, arena);
    }
    transcoder_free(transcoder);
    return texts;
}

struct batch *decode_message_records(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                                     const struct str *texts, uint32_t count, const char **failures) {
    struct csv_layout layout = csv_layout_of_schema(decoder, arena);
    return decode_records(decoder, &layout, arena, origin, texts, count, failures);
}

struct batch *decode_messages(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                              const struct str *messages, uint32_t count, const char ***failures) {
    *failures = ARENA_ARRAY(arena, const char *, count);
    struct str *records = ARENA_ARRAY(arena, struct str, count);
    if (decoder->encoding) messages = transcode_messages(decoder, arena, messages, count, *failures);
    size_t size = count;
    for (uint32_t i = 0; i < count; i++)
        if (messages[i].length <= decoder->max_record_size) size += messages[i].length;
    char *out = arena_alloc(arena, size);
    for (uint32_t i = 0; i < count; i++) {
        if (messages[i].length > decoder->max_record_size)
            (*failures)[i] = too_long_message(decoder->max_record_size, arena);
        else if (messages[i].data)
            records[i] = copy_message(decoder, messages[i], &out);
    }
    return decode_message_records(decoder, arena, origin, records, count, *failures);
}
