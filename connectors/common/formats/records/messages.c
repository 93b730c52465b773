/* From messages of one record each, and from the records of any message, to a batch. */
#include "connectors/common/formats/records/record_format.h"
#include "connectors/common/formats/registry/format.h"
#include "core/text/encoding.h"

static bool transcode_messages(struct record_set *set, struct error *err) {
    struct transcoder *transcoder = transcoder_new(set->decoder->encoding, err);
    if (!transcoder) return false;
    struct str *texts = ARENA_ARRAY(set->arena, struct str, set->count);
    for (uint32_t i = 0; i < set->count; i++) {
        if (!set->records[i].data) continue;
        texts[i] = transcode_whole(transcoder, set->records[i], set->arena);
        if (memchr(texts[i].data, UNDECODABLE, texts[i].length))
            set->failures[i] = undecodable_message(set->decoder->encoding, set->arena);
    }
    transcoder_free(transcoder);
    set->records = texts;
    return true;
}

/* Copies the messages, each with a newline after it. */
static void copy_messages(struct record_set *set) {
    const struct record_format *format = set->decoder->format->records;
    struct str *copies = ARENA_ARRAY(set->arena, struct str, set->count);
    size_t size = set->count, limit = set->decoder->max_record_size;
    for (uint32_t i = 0; i < set->count; i++)
        if (set->records[i].length <= limit) size += set->records[i].length;
    char *out = arena_alloc(set->arena, size);
    for (uint32_t i = 0; i < set->count; i++) {
        struct str message = set->records[i];
        if (message.length > limit) set->failures[i] = too_long_message(limit, set->arena);
        if (message.length > limit || !message.data) continue;
        if (format->trim) message = format->trim(message);
        copies[i] = (struct str){out, message.length};
        out = bytes_put(bytes_put(out, message.data, message.length), "\n", 1);
    }
    set->records = copies;
}

bool decode_messages(struct record_set set, bool are_framed, struct batch **batch, struct error *err) {
    const struct format_type *format = set.decoder->format;
    if (!format->records) return format->registry->decode(&set, batch, err);
    if (!are_framed && set.decoder->encoding && !transcode_messages(&set, err)) return false;
    if (!are_framed) copy_messages(&set);
    *batch = decode_records(set);
    return true;
}
