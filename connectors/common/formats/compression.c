#include "connectors/common/formats/compression.h"

#include "config/size_text.h"
#include "core/base/budget.h"
#include "core/base/memory.h"

#include <lz4.h>
#include <snappy-c.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* The 16 asks for gzip's header and checksum. */
#define GZIP_OR_ZLIB_WINDOW_BITS (MAX_WBITS + 32)
#define GZIP_FILE_LEVEL 3 /* The last of zlib's fast levels. */
#define GZIP_MEMORY_LEVEL 8
#define GZIP_STEP ((size_t)1 << 30) /* zlib counts in 32 bits. */
#define ZSTD_BLOCK_HEADER_BYTES 3
#define ZSTD_BESIDE_WINDOW_BYTES ((size_t)1 << 20) /* Its tables and a few blocks. */

const char *const compression_names[] = {[COMPRESSION_NONE] = "none",
                                         [COMPRESSION_GZIP] = "gzip",
                                         [COMPRESSION_ZSTD] = "zstd",
                                         [COMPRESSION_SNAPPY] = "snappy",
                                         NULL};

const char *compression_extension(enum compression compression) {
    return compression == COMPRESSION_GZIP ? ".gz" : compression == COMPRESSION_ZSTD ? ".zst" : "";
}

/* Compressing. Each codec gets room for its worst case, so it can fail only for lack of memory. */

static size_t gzip_compress(struct compressor *compressor, struct str bytes) {
    z_stream gzip = {.next_in = (const Bytef *)bytes.data};
    int level = compressor->is_for_file ? GZIP_FILE_LEVEL : Z_DEFAULT_COMPRESSION;
    int status = deflateInit2(&gzip, level, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    size_t room = deflateBound(&gzip, bytes.length);
    gzip.next_out = (Bytef *)buffer_reserve(&compressor->out, room);
    while (status == Z_OK) {
        size_t left = bytes.length - gzip.total_in;
        gzip.avail_in = (uInt)MIN(left, GZIP_STEP);
        gzip.avail_out = (uInt)MIN(room - gzip.total_out, GZIP_STEP);
        status = deflate(&gzip, left <= GZIP_STEP ? Z_FINISH : Z_NO_FLUSH);
    }
    if (status != Z_STREAM_END) mem_exhausted();
    deflateEnd(&gzip);
    return gzip.total_out;
}

struct str compress_block(struct compressor *compressor, struct str bytes) {
    struct buffer *out = &compressor->out;
    size_t size;
    switch (compressor->compression) {
    case COMPRESSION_GZIP: size = gzip_compress(compressor, bytes); break;
    case COMPRESSION_SNAPPY:
        size = snappy_max_compressed_length(bytes.length);
        if (snappy_compress(bytes.data, bytes.length, buffer_reserve(out, size), &size) != SNAPPY_OK) mem_exhausted();
        break;
    case COMPRESSION_ZSTD:
        if (!compressor->zstd) compressor->zstd = mem_or_abort(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_checksumFlag, compressor->is_for_file);
        size = ZSTD_compressBound(bytes.length);
        size = ZSTD_compress2(compressor->zstd, buffer_reserve(out, size), size, bytes.data, bytes.length);
        if (ZSTD_isError(size)) mem_exhausted();
        break;
    default: return bytes;
    }
    return (struct str){out->data, size};
}

void compressor_free(struct compressor *compressor) {
    buffer_free(&compressor->out);
    ZSTD_freeCCtx(compressor->zstd);
}

struct str compress_member(enum compression compression, struct str bytes, struct arena *arena) {
    CLEANUP(compressor_free) struct compressor compressor = {compression, .is_for_file = true, .out.arena = arena};
    return bytes.length ? compress_block(&compressor, bytes) : bytes;
}

/* Decompressing a block */

/* A gzip block may hold several members. Bytes after a raw deflate stream are ignored. */
static enum block_result inflate_block(bool is_gzip, struct str packed, char *out, size_t *size) {
    z_stream stream = {.next_in = (const Bytef *)packed.data,
                       .avail_in = (uInt)packed.length,
                       .next_out = (Bytef *)out,
                       .avail_out = (uInt)*size};
    int status = inflateInit2(&stream, is_gzip ? GZIP_OR_ZLIB_WINDOW_BITS : -MAX_WBITS);
    if (status != Z_OK) mem_exhausted();
    while (status == Z_OK) {
        status = inflate(&stream, Z_FINISH);
        if (is_gzip && status == Z_STREAM_END && stream.avail_out && stream.avail_in) status = inflateReset(&stream);
    }
    *size -= stream.avail_out;
    inflateEnd(&stream);
    if (status == Z_STREAM_END) return BLOCK_OK;
    return status == Z_BUF_ERROR && !stream.avail_out ? BLOCK_TOO_LARGE : BLOCK_DAMAGED;
}

enum block_result decompress_block(enum compression compression, struct str packed, char *out, size_t *size) {
    switch (compression) {
    case COMPRESSION_NONE: bytes_put(out, packed.data, *size = MIN(*size, packed.length)); return BLOCK_OK;
    case COMPRESSION_SNAPPY: {
        snappy_status status = snappy_uncompress(packed.data, packed.length, out, size);
        return status == SNAPPY_OK ? BLOCK_OK : status == SNAPPY_BUFFER_TOO_SMALL ? BLOCK_TOO_LARGE : BLOCK_DAMAGED;
    }
    case COMPRESSION_ZSTD:
        *size = ZSTD_decompress(out, *size, packed.data, packed.length);
        if (!ZSTD_isError(*size)) return BLOCK_OK;
        return ZSTD_getErrorCode(*size) == ZSTD_error_dstSize_tooSmall ? BLOCK_TOO_LARGE : BLOCK_DAMAGED;
    case COMPRESSION_LZ4: /* LZ4 does not tell a lack of room from damage. */
        *size = (size_t)LZ4_decompress_safe(packed.data, out, (int)packed.length, (int)*size);
        return *size <= INT32_MAX ? BLOCK_OK : BLOCK_DAMAGED;
    default: return inflate_block(compression == COMPRESSION_GZIP, packed, out, size);
    }
}

/* Decompressing a stream */

struct decompressor {
    enum compression compression;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    struct budget *budget;
    size_t member_bytes; /* What this zstd member has given. */
    size_t window_bytes; /* The most of a window that any has filled. */
    bool inside_member;
    char *problem;
};

struct decompressor *decompressor_new(enum compression compression) {
    struct decompressor *decompressor = mem_zalloc(sizeof(*decompressor));
    decompressor->compression = compression;
    decompressor->budget = budget_current();
    if (compression == COMPRESSION_ZSTD) decompressor->zstd = mem_or_abort(ZSTD_createDCtx());
    if (!decompressor->zstd && inflateInit2(&decompressor->gzip, GZIP_WINDOW_BITS) != Z_OK) mem_exhausted();
    return decompressor;
}

struct decompressor *decompressor_of_block(enum compression compression) {
    struct decompressor *decompressor = decompressor_new(compression);
    if (!decompressor->zstd) inflateReset2(&decompressor->gzip, GZIP_OR_ZLIB_WINDOW_BITS);
    return decompressor;
}

void decompressor_free(struct decompressor *decompressor) {
    if (!decompressor) return;
    if (decompressor->compression == COMPRESSION_GZIP) inflateEnd(&decompressor->gzip);
    ZSTD_freeDCtx(decompressor->zstd);
    budget_charge(decompressor->budget, -(ptrdiff_t)decompressor->window_bytes);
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

size_t decompressor_window_bytes(const struct decompressor *decompressor) { return decompressor->window_bytes; }

/* A streaming writer asks for its whole window however little it writes, so only the part that is filled counts. */
static void count_window(struct decompressor *decompressor, size_t written) {
    decompressor->member_bytes += written;
    size_t filled = MIN(decompressor->member_bytes, ZSTD_sizeof_DCtx(decompressor->zstd));
    if (!decompressor->inside_member) decompressor->member_bytes = 0;
    if (filled <= decompressor->window_bytes) return;
    budget_charge(decompressor->budget, (ptrdiff_t)(filled - decompressor->window_bytes));
    decompressor->window_bytes = filled;
    if (filled > budget_largest_item() + ZSTD_BESIDE_WINDOW_BYTES && !decompressor->problem)
        decompressor->problem = mem_printf("the zstd data needs a window of more than half of memory_limit (%s); raise "
                                           "that and copy the file to a new name, or "
                                           "compress it again without --long or --ultra",
                                           size_text((int64_t)budget_limit(decompressor->budget)).text);
}

/* A zstd call that fails does not say what it wrote, so pending output is drained before zstd gets new input. */
static size_t zstd_step(struct decompressor *decompressor, struct str *input, void *out, size_t room) {
    ZSTD_outBuffer output = {out, room, 0};
    size_t wanted = 1;
    if (decompressor->inside_member) wanted = ZSTD_decompressStream(decompressor->zstd, &output, &(ZSTD_inBuffer){0});
    if (!output.pos && wanted && !ZSTD_isError(wanted)) {
        if (!input->length) return 0;
        /*
         * zstd asks for a block together with the next block's header. Damage in that header would cost the good block
         * too.
         */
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
    count_window(decompressor, output.pos);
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
