/* Every codec: whole blocks for Avro and Parquet, and streams for files of text. */
#pragma once

#include "core/base/buffer.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZSTD,
    COMPRESSION_SNAPPY,  /* Blocks only. */
    COMPRESSION_DEFLATE, /* This and the next are only for decompress_block, and have no name. */
    COMPRESSION_LZ4,
};

extern const char *const compression_names[];

/* "", ".gz" or ".zst". */
const char *compression_extension(enum compression compression);
/* Give `compression`, and zero the rest. One thread uses it at a time. */
struct compressor {
    enum compression compression;
    bool is_for_file; /* gzip then takes a faster level, and zstd adds a checksum. */
    struct buffer out;
    struct ZSTD_CCtx_s *zstd;
};

/* The result lasts until the next call. With COMPRESSION_NONE it is `bytes`. */
struct str compress_block(struct compressor *compressor, struct str bytes);
void compressor_free(struct compressor *compressor);

enum block_result { BLOCK_OK, BLOCK_DAMAGED, BLOCK_TOO_LARGE };

/* `*size` is the room in `out`, and becomes the length of the contents. Both sizes must fit 31 bits. */
enum block_result decompress_block(enum compression compression, struct str packed, char *out, size_t *size);

/*
 * `bytes` as one whole gzip member or zstd frame; with COMPRESSION_NONE, or no bytes, themselves. Members may follow
 * one another in a file, so threads can make them side by side.
 */
struct str compress_member(enum compression compression, struct str bytes, struct arena *arena);

/*
 * Reads any number of members. It holds one window: 32 KiB for gzip, and for zstd what the file asks, up to 128 MiB.
 * A member that fills more of that than budget_largest_item is a problem.
 */
struct decompressor;

struct decompressor *decompressor_new(enum compression compression);
/* Like decompress_block, it also takes zlib's header for gzip's. */
struct decompressor *decompressor_of_block(enum compression compression);
void decompressor_free(struct decompressor *decompressor);
/*
 * Takes from `*input` and returns how much it wrote, which is less than `room` only when the input is used up or
 * damaged. `final` says that the file ends with the input.
 */
size_t decompress(struct decompressor *decompressor, struct str *input, bool final, char *out, size_t room);
/* How much of a zstd window has been filled, which is charged to the budget. */
size_t decompressor_window_bytes(const struct decompressor *decompressor);
/* Why nothing more will come, or NULL. It lasts as long as the decompressor. */
const char *decompressor_problem(const struct decompressor *decompressor);
