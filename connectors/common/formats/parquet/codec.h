/* The compression of pages. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"

enum parquet_codec {
    PARQUET_UNCOMPRESSED,
    PARQUET_SNAPPY,
    PARQUET_GZIP,
    PARQUET_LZO,
    PARQUET_BROTLI,
    PARQUET_LZ4,
    PARQUET_ZSTD,
    PARQUET_LZ4_RAW,
};

/* Zeroed but for `codec`, which is uncompressed, snappy, gzip or zstd. One thread uses it at a time. */
struct page_packer {
    enum parquet_codec codec;
    struct buffer packed;
    struct ZSTD_CCtx_s *zstd;
};

/* The result lasts until the next call. */
struct str page_pack(struct page_packer *packer, struct str page);
void page_packer_free(struct page_packer *packer);

/* Fills exactly `size` bytes, or fails with ERR_DATA. Both sizes fit 31 bits. */
bool page_unpack(int codec, struct str packed, char *out, size_t size, struct error *err);
