#include "connectors/common/formats/parquet/codec.h"

#include "connectors/common/formats/parquet/wire.h"
#include "core/base/memory.h"

#include <lz4.h>
#include <snappy-c.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_OR_ZLIB_WINDOW_BITS (MAX_WBITS + 32)

static size_t pack_gzip(struct buffer *out, struct str page) {
    z_stream stream = {.next_in = (const Bytef *)page.data, .avail_in = (uInt)page.length};
    int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY);
    if (status != Z_OK) mem_exhausted();
    stream.avail_out = (uInt)deflateBound(&stream, page.length);
    stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
    status = deflate(&stream, Z_FINISH);
    ASSERT(status == Z_STREAM_END);
    deflateEnd(&stream);
    return stream.total_out;
}

struct str page_pack(struct page_packer *packer, struct str page) {
    struct buffer *out = &packer->packed;
    size_t size;
    switch (packer->codec) {
    case PARQUET_SNAPPY: {
        size = snappy_max_compressed_length(page.length);
        snappy_status status = snappy_compress(page.data, page.length, buffer_reserve(out, size), &size);
        ASSERT(status == SNAPPY_OK);
        break;
    }
    case PARQUET_ZSTD:
        if (!packer->zstd) packer->zstd = mem_or_abort(ZSTD_createCCtx());
        size = ZSTD_compressBound(page.length);
        size = ZSTD_compressCCtx(packer->zstd, buffer_reserve(out, size), size, page.data, page.length,
                                 ZSTD_CLEVEL_DEFAULT);
        if (ZSTD_isError(size)) mem_exhausted(); /* The room suffices, so nothing else can fail. */
        break;
    case PARQUET_GZIP: size = pack_gzip(out, page); break;
    default: ASSERT(packer->codec == PARQUET_UNCOMPRESSED); return page;
    }
    return (struct str){out->data, size};
}

void page_packer_free(struct page_packer *packer) {
    buffer_free(&packer->packed);
    ZSTD_freeCCtx(packer->zstd);
    packer->zstd = NULL;
}

/* A page may hold several members. */
static bool unpack_gzip(struct str packed, char *out, size_t size) {
    z_stream stream = {.next_in = (const Bytef *)packed.data, .avail_in = (uInt)packed.length};
    stream.next_out = (Bytef *)out;
    stream.avail_out = (uInt)size;
    int status = inflateInit2(&stream, GZIP_OR_ZLIB_WINDOW_BITS);
    while (status == Z_OK) {
        status = inflate(&stream, Z_FINISH);
        if (status == Z_STREAM_END && stream.avail_out && stream.avail_in) status = inflateReset(&stream);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END && !stream.avail_out;
}

static bool unpack_lz4(struct str packed, char *out, size_t size) {
    return LZ4_decompress_safe(packed.data, out, (int)packed.length, (int)size) == (int)size;
}

/* Hadoop puts both sizes, big-endian, before each block. */
static bool unpack_hadoop_lz4(struct str packed, char *out, size_t size) {
    for (struct wire in = wire_of(packed); wire_left(&in);) {
        size_t block_size = __builtin_bswap32((uint32_t)wire_fixed(&in, 4));
        struct str block = wire_take(&in, __builtin_bswap32((uint32_t)wire_fixed(&in, 4)));
        if (in.bad || block_size > size || !unpack_lz4(block, out, block_size)) return false;
        out += block_size;
        size -= block_size;
    }
    return size == 0;
}

bool page_unpack(int codec, struct str packed, char *out, size_t size, struct error *err) {
    size_t got = size;
    bool good;
    switch (size ? codec : PARQUET_UNCOMPRESSED) {
    case PARQUET_UNCOMPRESSED:
        good = packed.length >= size;
        if (good) bytes_put(out, packed.data, size);
        break;
    case PARQUET_SNAPPY: good = snappy_uncompress(packed.data, packed.length, out, &got) == SNAPPY_OK; break;
    case PARQUET_GZIP: good = unpack_gzip(packed, out, size); break;
    case PARQUET_ZSTD: good = ZSTD_decompress(out, size, packed.data, packed.length) == size; break;
    case PARQUET_LZ4: good = unpack_hadoop_lz4(packed, out, size) || unpack_lz4(packed, out, size); break;
    case PARQUET_LZ4_RAW: good = unpack_lz4(packed, out, size); break;
    default:
        return error_set(err, ERR_DATA, "it is compressed with %s, which weir cannot read; use snappy or zstd",
                         codec == PARQUET_LZO      ? "LZO"
                         : codec == PARQUET_BROTLI ? "Brotli"
                                                   : "an unknown codec");
    }
    return (good && got == size) || error_set(err, ERR_DATA, "a page is damaged: it does not decompress");
}
