/* Parquet's numbers for codecs. */
#pragma once

#include "connectors/common/formats/compression.h"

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

/* Not for LZO or Brotli, which weir lacks. */
static inline enum compression parquet_compression(enum parquet_codec codec) {
    static const enum compression known[] = {[PARQUET_SNAPPY] = COMPRESSION_SNAPPY,
                                             [PARQUET_GZIP] = COMPRESSION_GZIP,
                                             [PARQUET_LZ4] = COMPRESSION_LZ4,
                                             [PARQUET_ZSTD] = COMPRESSION_ZSTD,
                                             [PARQUET_LZ4_RAW] = COMPRESSION_LZ4};
    return known[codec];
}
