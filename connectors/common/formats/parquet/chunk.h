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

/* The parts of a page. `packed` gives `size` bytes. It returns the page's size when unpacked, with its header. */
int64_t chunk_put_page(struct buffer *pages, enum page_type type, enum encoding encoding, size_t count, size_t size,
                       struct str packed);
/* At least one. */
void chunk_put_levels(struct buffer *body, const char *levels, size_t count, uint8_t most);
void chunk_put_booleans(struct buffer *body, const char *values, size_t count);
