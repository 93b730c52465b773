#include "connectors/common/formats/compression.h"

#include "core/base/memory.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* The 16 asks for gzip's header and checksum. */
#define GZIP_LEVEL 3                      /* The last of zlib's fast levels. */
#define GZIP_MEMORY_LEVEL 8
#define GZIP_STEP ((size_t)1 << 30) /* zlib counts in 32 bits. */
#define ZSTD_BLOCK_HEADER_BYTES 3

const char *const compression_names[] = {[COMPRESSION_NONE] = "none",
                                         [COMPRESSION_GZIP] = "gzip",
                                         [COMPRESSION_ZSTD] = "zstd",
                                         [COMPRESSION_SNAPPY] = "snappy",
                                         NULL};

const char *compression_extension(enum compression compression) {
    return compression == COMPRESSION_GZIP ? ".gz" : compression == COMPRESSION_ZSTD ? ".zst" : "";
}

static struct str gzip_member(struct str bytes, struct arena *arena) {
    z_stream gzip = {.next_in = (const Bytef *)bytes.data};
    int status = deflateInit2(&gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    if (status != Z_OK) mem_exhausted();
    size_t room = deflateBound(&gzip, bytes.length);
    char *out = arena_alloc(arena, room);
    gzip.next_out = (Bytef *)out;
    while (status == Z_OK) {
        size_t left = bytes.length - gzip.total_in;
        gzip.avail_in = (uInt)MIN(left, GZIP_STEP);
        gzip.avail_out = (uInt)MIN(room - gzip.total_out, GZIP_STEP);
        status = deflate(&gzip, left <= GZIP_STEP ? Z_FINISH : Z_NO_FLUSH);
    }
    ASSERT(status == Z_STREAM_END);
    struct str member = {out, gzip.total_out};
    deflateEnd(&gzip);
    return member;
}

static struct str zstd_frame(struct str bytes, struct arena *arena) {
    ZSTD_CCtx *zstd = mem_or_abort(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size_t room = ZSTD_compressBound(bytes.length);
    char *out = arena_alloc(arena, room);
    size_t length = ZSTD_compress2(zstd, out, room, bytes.data, bytes.length);
    if (ZSTD_isError(length)) mem_exhausted(); /* The room suffices, so nothing else can fail. */
    ZSTD_freeCCtx(zstd);
    return (struct str){out, length};
}

struct str compress_member(enum compression compression, struct str bytes, struct arena *arena) {
    if (compression == COMPRESSION_NONE || !bytes.length) return bytes;
    return compression == COMPRESSION_GZIP ? gzip_member(bytes, arena) : zstd_frame(bytes, arena);
}

struct decompressor {
    enum compression compression;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    bool inside_member;
    char *problem;
};

struct decompressor *decompressor_new(enum compression compression) {
    struct decompressor *decompressor = mem_zalloc(sizeof(*decompressor));
    decompressor->compression = compression;
    if (compression == COMPRESSION_ZSTD) decompressor->zstd = ZSTD_createDCtx();
    bool made = compression == COMPRESSION_ZSTD ? decompressor->zstd != NULL
                                                : inflateInit2(&decompressor->gzip, GZIP_WINDOW_BITS) == Z_OK;
    if (!made) mem_exhausted();
    return decompressor;
}

void decompressor_free(struct decompressor *decompressor) {
    if (!decompressor) return;
    if (decompressor->compression == COMPRESSION_GZIP) inflateEnd(&decompressor->gzip);
    ZSTD_freeDCtx(decompressor->zstd);
    mem_free(decompressor->problem);
    mem_free(decompressor);
}

const char *decompressor_problem(const struct decompressor *decompressor) { return decompressor->problem; }

static void note_damage(struct decompressor *decompressor, const char *cause) {
    decompressor->problem = mem_printf("the %s data is damaged (%s); get the file again",
                                       compression_names[decompressor->compression], cause);
}

static size_t gzip_step(struct decompressor *decompressor, struct str *input, char *out, size_t room) {
    /* Tapes and some uploaders fill the last block with zeros. */
    while (!decompressor->inside_member && input->length && !input->data[0])
        *input = (struct str){input->data + 1, input->length - 1};
    if (!decompressor->inside_member && !input->length) return 0;
    z_stream *gzip = &decompressor->gzip;
    gzip->next_in = (const Bytef *)input->data;
    gzip->avail_in = (uInt)MIN(input->length, GZIP_STEP);
    gzip->next_out = (Bytef *)out;
    gzip->avail_out = (uInt)MIN(room, GZIP_STEP);
    int status = inflate(gzip, Z_NO_FLUSH);
    size_t used = (size_t)((const char *)gzip->next_in - input->data), written = (size_t)((char *)gzip->next_out - out);
    *input = (struct str){input->data + used, input->length - used};
    decompressor->inside_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(gzip);
    else if (status != Z_OK && status != Z_BUF_ERROR)
        note_damage(decompressor, gzip->msg ? gzip->msg : zError(status));
    return written;
}

/* A call that fails does not say what it wrote, so none gets new input while output is waiting. */
static size_t zstd_step(struct decompressor *decompressor, struct str *input, void *out, size_t room) {
    ZSTD_outBuffer output = {out, room, 0};
    size_t wanted = 1;
    if (decompressor->inside_member) wanted = ZSTD_decompressStream(decompressor->zstd, &output, &(ZSTD_inBuffer){0});
    if (!output.pos && wanted && !ZSTD_isError(wanted)) {
        if (!input->length) return 0;
        /* It asks for a block together with the next one's header, whose damage would cost the good block too. */
        size_t step = wanted > ZSTD_BLOCK_HEADER_BYTES ? wanted - ZSTD_BLOCK_HEADER_BYTES : wanted;
        ZSTD_inBuffer from = {input->data, MIN(input->length, step), 0};
        wanted = ZSTD_decompressStream(decompressor->zstd, &output, &from);
        *input = (struct str){input->data + from.pos, input->length - from.pos};
    }
    decompressor->inside_member = wanted != 0;
    if (ZSTD_getErrorCode(wanted) == ZSTD_error_frameParameter_windowTooLarge)
        decompressor->problem =
            mem_strdup("the zstd data needs a window of more than 128 MiB; compress the file again without --long");
    else if (ZSTD_isError(wanted))
        note_damage(decompressor, ZSTD_getErrorName(wanted));
    return output.pos;
}

size_t decompress(struct decompressor *decompressor, struct str *input, bool final, char *out, size_t room) {
    size_t length = 0;
    while (length < room && !decompressor->problem) {
        size_t written = decompressor->zstd ? zstd_step(decompressor, input, out + length, room - length)
                                            : gzip_step(decompressor, input, out + length, room - length);
        length += written;
        if (written || input->length) continue;
        if (final && decompressor->inside_member && !decompressor->problem)
            decompressor->problem =
                mem_printf("the file ends in the middle of its %s data, so it was cut short; get the "
                           "file again",
                           compression_names[decompressor->compression]);
        break;
    }
    return length;
}
