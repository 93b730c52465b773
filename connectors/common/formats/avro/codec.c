#include "connectors/common/formats/avro/codec.h"

#include "core/base/buffer.h"
#include "core/base/memory.h"

#include <endian.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>
#define ZLIB_CONST
#include <zlib.h>

bool avro_codec_named(struct str name, enum avro_codec *codec) {
    static const char *const names[] = {"null", "deflate", "snappy", "zstandard"};
    for (*codec = AVRO_CODEC_NULL; *codec < COUNT_OF(names); (*codec)++)
        if (str_equal(name, str_of(names[*codec]))) return true;
    return false;
}

static enum avro_unpacked inflate_into(struct str packed, char *out, size_t *size) {
    z_stream stream = {.next_in = (const Bytef *)packed.data,
                       .avail_in = (uInt)packed.length,
                       .next_out = (Bytef *)out,
                       .avail_out = (uInt)*size};
    int status = inflateInit2(&stream, -MAX_WBITS);
    if (status != Z_OK) mem_exhausted();
    status = inflate(&stream, Z_FINISH);
    *size = stream.total_out;
    inflateEnd(&stream);
    if (status == Z_STREAM_END) return AVRO_UNPACKED;
    return status == Z_BUF_ERROR && stream.avail_out == 0 ? AVRO_TOO_LARGE : AVRO_DAMAGED;
}

/* A checksum of the contents follows the compressed bytes. */
static enum avro_unpacked unsnap_into(struct str packed, char *out, size_t *size) {
    uint32_t checksum;
    if (packed.length < sizeof checksum) return AVRO_DAMAGED;
    packed.length -= sizeof checksum;
    memcpy(&checksum, packed.data + packed.length, sizeof checksum);
    snappy_status status = snappy_uncompress(packed.data, packed.length, out, size);
    if (status == SNAPPY_BUFFER_TOO_SMALL) return AVRO_TOO_LARGE;
    return status == SNAPPY_OK && crc32(0, (const Bytef *)out, (uInt)*size) == be32toh(checksum) ? AVRO_UNPACKED
                                                                                                 : AVRO_DAMAGED;
}

static enum avro_unpacked unzstd_into(struct str packed, char *out, size_t *size) {
    *size = ZSTD_decompress(out, *size, packed.data, packed.length);
    if (!ZSTD_isError(*size)) return AVRO_UNPACKED;
    return ZSTD_getErrorCode(*size) == ZSTD_error_dstSize_tooSmall ? AVRO_TOO_LARGE : AVRO_DAMAGED;
}

/* A block need not say how large its contents are, and may lie, so the room is a guess that grows. */
enum avro_unpacked avro_unpack(enum avro_codec codec, struct arena *arena, size_t limit, struct str *block) {
    if (codec == AVRO_CODEC_NULL) return AVRO_UNPACKED;
    for (size_t room = MIN(MAX(8 * block->length, 128 * 1024), limit);; room = MIN(4 * room, limit)) {
        AUTO_BUFFER struct buffer scratch = {0};
        char *out = buffer_reserve(&scratch, room);
        size_t size = room;
        enum avro_unpacked result = codec == AVRO_CODEC_DEFLATE  ? inflate_into(*block, out, &size)
                                    : codec == AVRO_CODEC_SNAPPY ? unsnap_into(*block, out, &size)
                                                                 : unzstd_into(*block, out, &size);
        if (result == AVRO_UNPACKED) *block = (struct str){arena_copy(arena, out, size), size};
        if (result != AVRO_TOO_LARGE || room == limit) return result;
    }
}
