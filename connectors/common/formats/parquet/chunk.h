/* One leaf of one row group, as compressed pages. */
#pragma once

#include "connectors/common/formats/parquet/bounds.h"

struct chunk {
    struct buffer pages;
    size_t dictionary_size; /* Of the page that comes first; 0 without one. */
    int64_t unpacked_size;
    int64_t rows, values, nulls, nans;
    struct bounds bounds;
};

/* Any thread. `chunk` starts zeroed, but for `rows`. */
void chunk_encode(const struct leaf *leaf, enum parquet_codec codec, const struct leaf_data *data, struct chunk *chunk);
/* Writes the footer's ColumnChunk, for pages that start at `offset` of their file. */
void chunk_describe(const struct leaf *leaf, enum parquet_codec codec, const struct chunk *chunk, int64_t offset,
                    struct thrift_writer *out);
