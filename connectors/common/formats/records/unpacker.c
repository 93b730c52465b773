#include "connectors/common/formats/records/unpacker.h"

#include "connectors/common/formats/records/signature.h"
#include "core/base/memory.h"
#include "core/text/encoding.h"

#define TEXT_SIZE ((size_t)64 << 10)

struct unpacker {
    struct decompressor *decompressor;
    struct transcoder *transcoder;
    const char *encoding;
    bool knows_encoding;
    char *room;      /* TEXT_SIZE bytes. */
    struct str text; /* In `room`: decompressed, but still in the file's encoding. */
};

struct unpacker *unpacker_new(enum compression compression, const char *encoding) {
    struct unpacker *unpacker = mem_zalloc(sizeof(*unpacker));
    if (compression != COMPRESSION_NONE) unpacker->decompressor = decompressor_new(compression);
    unpacker->encoding = encoding;
    unpacker->text.data = unpacker->room = mem_alloc(TEXT_SIZE);
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker) {
    if (!unpacker) return;
    decompressor_free(unpacker->decompressor);
    transcoder_free(unpacker->transcoder);
    mem_free(unpacker->room);
    mem_free(unpacker);
}

size_t unpacker_window_bytes(const struct unpacker *unpacker) {
    return unpacker->decompressor ? decompressor_window_bytes(unpacker->decompressor) : 0;
}

static size_t copy_from(struct str *input, char *out, size_t room) {
    size_t length = MIN(input->length, room);
    bytes_put(out, input->data, length);
    *input = (struct str){input->data + length, input->length - length};
    return length;
}

/* False when the input had no more than fits. */
static bool refill(struct unpacker *unpacker, struct str *input, bool final) {
    size_t kept = unpacker->text.length;
    memmove(unpacker->room, unpacker->text.data, kept);
    char *out = unpacker->room + kept;
    size_t added = unpacker->decompressor ? decompress(unpacker->decompressor, input, final, out, TEXT_SIZE - kept)
                                          : copy_from(input, out, TEXT_SIZE - kept);
    unpacker->text = (struct str){unpacker->room, kept + added};
    return kept + added == TEXT_SIZE;
}

struct unpacked unpack(struct unpacker *unpacker, struct str *input, bool final, char *out, size_t room,
                       struct error *err) {
    for (size_t length = 0;;) {
        bool filled = refill(unpacker, input, final);
        const char *problem = unpacker->decompressor ? decompressor_problem(unpacker->decompressor) : NULL;
        bool text_ends = !filled && (final || problem);
        if (!unpacker->knows_encoding) {
            if (unpacker->text.length < SIGNATURE_SIZE && !text_ends) return (struct unpacked){0};
            unpacker->knows_encoding = true;
            unpacker->encoding = signature_of(unpacker->text, unpacker->encoding).encoding;
            if (unpacker->encoding && !(unpacker->transcoder = transcoder_new(unpacker->encoding, err)))
                return (struct unpacked){.failed = true};
        }
        length += unpacker->transcoder
                      ? transcode(unpacker->transcoder, &unpacker->text, text_ends, out + length, room - length)
                      : copy_from(&unpacker->text, out + length, room - length);
        bool more = room - length < TRANSCODE_ROOM && (filled || unpacker->text.length);
        if (more || !filled) return (struct unpacked){length, more, unpacker->encoding, more ? NULL : problem};
    }
}
