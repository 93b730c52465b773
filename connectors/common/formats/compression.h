/* gzip and zstd, a buffer at a time. */
#pragma once

#include "core/base/buffer.h"

/* Snappy is only a choice for Parquet's pages; no function here takes it. */
enum compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_SNAPPY };
extern const char *const compression_names[];

/* "", ".gz" or ".zst". */
const char *compression_extension(enum compression compression);
/*
 * `bytes` as one whole gzip member or zstd frame; with COMPRESSION_NONE, or no bytes, themselves. Members may follow
 * one another in a file, so threads can make them side by side.
 */
struct str compress_member(enum compression compression, struct str bytes, struct arena *arena);

/* Reads any number of members. It holds one window: 32 KiB for gzip, and for zstd what the file asks, to 128 MiB. */
struct decompressor;

struct decompressor *decompressor_new(enum compression compression);
void decompressor_free(struct decompressor *decompressor);
/*
 * Takes from `*input` and returns how much it wrote, which is less than `room` only when the input is used up or
 * damaged. `final` says that the file ends with the input.
 */
size_t decompress(struct decompressor *decompressor, struct str *input, bool final, char *out, size_t room);
/* Why nothing more will come, or NULL. It lasts as long as the decompressor. */
const char *decompressor_problem(const struct decompressor *decompressor);
